package jobstore

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/reins/reins/internal/base/paths"
)

// A running job listens on a socket in its folder. A request to cancel, or a message,
// is a file there, and a connection only tells the job to look. So the right to connect,
// which a sandbox may leave open, changes nothing without the right to write in the folder.
// A follower sends a size, and the job hangs up when its log is larger or it has ended.
const socketFile = "socket"

// maxSocketPath is the longest path that a socket's address holds on macOS. Linux allows 4 bytes more.
const maxSocketPath = 103

// atSocket calls use with an address of a job's socket.
func (s *Store) atSocket(id string, use func(*net.UnixAddr) error) error {
	path := s.file(id, socketFile)
	if len(path) > maxSocketPath {
		short, err := os.MkdirTemp("/tmp", "reins-") // $TMPDIR may be long too.
		if err != nil {
			return err
		}
		defer os.RemoveAll(short)
		if err := os.Symlink(s.Dir(id), filepath.Join(short, id)); err != nil {
			return err
		}
		path = filepath.Join(short, id, socketFile)
	}
	return use(&net.UnixAddr{Net: "unix", Name: path})
}

// ask sends a request to a running job, and returns what it says before it hangs up.
func (s *Store) ask(ctx context.Context, id, request string, limit time.Duration) ([]byte, error) {
	var conn *net.UnixConn
	err := s.atSocket(id, func(address *net.UnixAddr) (err error) {
		conn, err = net.DialUnix("unix", nil, address)
		return err
	})
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) }) // It fails only once the exchange is over.
	if _, err := io.WriteString(conn, request); err != nil {
		return nil, err
	}
	if err := conn.CloseWrite(); err != nil {
		return nil, err
	}
	return io.ReadAll(conn)
}

// awaitLog waits until a job's log is larger than size or the job has ended, for at
// most touchInterval. It returns false at once if the job does not listen, as while it is queued.
func (s *Store) awaitLog(ctx context.Context, id string, size int64) bool {
	_, err := s.ask(ctx, id, strconv.FormatInt(size, 10), touchInterval)
	return err == nil || errors.Is(err, os.ErrDeadlineExceeded)
}

// listen serves the job's socket. Where the file system holds no sockets, the job
// goes without: [Run.heartbeat] finds a cancellation, and followers poll.
func (r *Run) listen() {
	if r.store.NoSockets {
		return
	}
	path := r.store.file(r.id, socketFile)
	_ = os.Remove(path) // A process that was killed may have left one.
	err := r.store.atSocket(r.id, func(address *net.UnixAddr) (err error) {
		r.listener, err = net.ListenUnix("unix", address)
		return err
	})
	if err != nil {
		return
	}
	_ = os.Chmod(path, 0o600)          // Its folder is private already.
	r.listener.SetUnlinkOnClose(false) // Its address may have led through a link that is gone.
	go func() {
		for {
			switch conn, err := r.listener.Accept(); {
			case err == nil:
				go r.serve(conn)
			case errors.Is(err, net.ErrClosed):
				return
			default: // The process is out of descriptors for now.
				time.Sleep(pollInterval)
			}
		}
	}()
}

func (r *Run) stopListening() {
	if r.listener != nil {
		r.listener.Close()
		_ = os.Remove(r.store.file(r.id, socketFile)) // Otherwise it goes with the folder.
	}
	r.replying.Lock()
}

func (r *Run) serve(conn net.Conn) {
	const maxRequest = 64
	defer conn.Close()
	r.lookForCancel()
	_ = conn.SetDeadline(time.Now().Add(sendLimit)) // It fails only for a connection that is closed.
	request, err := io.ReadAll(io.LimitReader(conn, maxRequest))
	if err != nil {
		return
	}
	size, err := strconv.ParseInt(string(request), 10, 64)
	if err != nil {
		r.receive(conn, string(request))
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for began := time.Now(); !r.finished && !r.log.isLarger(size) && time.Since(began) < touchInterval; {
		r.changed.Wait() // The heartbeat is a change too.
	}
}

func (r *Run) lookForCancel() {
	if paths.Exists(r.store.file(r.id, cancelFile)) {
		r.cancel()
	}
}
