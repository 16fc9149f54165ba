package proc

import (
	"io"
	"os"
	"strconv"
	"syscall"
	"time"
)

// The supervisor sends the keeper one byte with the agent's three descriptors and
// any to hold. Then comes one spec, as its size in bytes and each field after its
// length. The keeper answers with reports of two numbers each.
const (
	reportFailed    = iota + 1 // with the errno; the last report
	reportExited               // with the agent's wait status
	reportGone                 // the last report
	reportSurvivors            // the last report
)

const fixedFields = 4

func sendFiles(control *os.File, files []uintptr) error {
	fds := make([]int, len(files))
	for i, fd := range files {
		fds[i] = int(fd)
	}
	conn, err := control.SyscallConn()
	if err == nil { // The socket is empty, so one byte cannot block.
		_ = conn.Control(func(fd uintptr) { err = syscall.Sendmsg(int(fd), []byte{0}, syscall.UnixRights(fds...), nil, 0) })
	}
	return err
}

// receiveFiles returns none if the socket closed first.
func receiveFiles() (files []uintptr) {
	rights := make([]byte, syscall.CmsgSpace(4*4))
	_, n, _, _, _ := syscall.Recvmsg(controlFD, make([]byte, 1), rights, 0)
	messages, _ := syscall.ParseSocketControlMessage(rights[:n])
	for i := range messages {
		fds, _ := syscall.ParseUnixRights(&messages[i])
		for _, fd := range fds {
			syscall.CloseOnExec(fd)
			files = append(files, uintptr(fd))
		}
	}
	return files
}

func encodeSpec(spec Spec) []byte {
	fixed := [fixedFields]string{spec.Path, spec.Dir, strconv.FormatInt(int64(spec.Grace), 10), strconv.Itoa(len(spec.Args))}
	b := make([]byte, 4, 4096)
	for _, list := range [][]string{fixed[:], spec.Args, spec.Env} {
		for _, field := range list {
			b = append(appendNumber(b, uint32(len(field))), field...)
		}
	}
	appendNumber(b[:0], uint32(len(b)-4))
	return b
}

// readSpec reports false if the socket closed before the whole spec was sent.
func readSpec(r io.Reader) (Spec, bool) {
	var size [4]byte
	if _, err := io.ReadFull(r, size[:]); err != nil {
		return Spec{}, false
	}
	b := make([]byte, number(size[:]))
	if _, err := io.ReadFull(r, b); err != nil {
		return Spec{}, false
	}
	var fields []string
	for len(b) > 0 {
		end := 4 + number(b)
		fields, b = append(fields, string(b[4:end])), b[end:]
	}
	grace, _ := strconv.ParseInt(fields[2], 10, 64)
	args, _ := strconv.Atoi(fields[3])
	lists := fields[fixedFields:]
	return Spec{Path: fields[0], Dir: fields[1], Grace: time.Duration(grace), Args: lists[:args], Env: lists[args:]}, true
}

// report ignores errors: the keeper's work goes on without the supervisor.
func report(kind, value uint32) {
	_, _ = syscall.Write(reportFD, appendNumber(appendNumber(nil, kind), value))
}

// readReport returns kind 0 if the keeper is gone.
func readReport(r io.Reader) (kind, value uint32) {
	var b [8]byte
	if _, err := io.ReadFull(r, b[:]); err != nil {
		return 0, 0
	}
	return number(b[:]), number(b[4:])
}

// Package encoding/binary would import reflect, and so delay the keeper.
func appendNumber(b []byte, n uint32) []byte {
	return append(b, byte(n), byte(n>>8), byte(n>>16), byte(n>>24))
}

func number(b []byte) uint32 {
	return uint32(b[0]) | uint32(b[1])<<8 | uint32(b[2])<<16 | uint32(b[3])<<24
}
