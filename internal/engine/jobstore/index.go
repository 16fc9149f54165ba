package jobstore

import (
	"cmp"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/reins/reins/event"
)

// catchUpEvery bounds the work that awaits a listing: one run in so many brings
// the index up to date in the background.
const catchUpEvery = 64

// schema is that of the index at indexVersion. Times are Unix nanoseconds, and costs
// are billionths of a dollar, so sums are exact. In jobs, a folder's name ends with a slash.
// A job has one row of spend for each agent and each model that it used, one for its
// folder and one for the whole. They outlive it.
const schema = `
CREATE TABLE jobs (
	created INTEGER, id TEXT UNIQUE, revision INTEGER, state TEXT, cause TEXT, agent TEXT, dir TEXT,
	started_in TEXT, owner TEXT, batch TEXT, key TEXT, parent TEXT, finished INTEGER,
	PRIMARY KEY (created, id)
) WITHOUT ROWID;
CREATE INDEX jobs_state ON jobs (state, created, id, agent, dir, parent);
CREATE INDEX jobs_agent ON jobs (agent, created, id, state, dir, parent);
CREATE INDEX jobs_sort ON jobs (state, agent, cause, parent, finished);
CREATE INDEX jobs_batch ON jobs (batch, created) WHERE batch IS NOT NULL;
CREATE INDEX jobs_key ON jobs (key) WHERE key IS NOT NULL;
CREATE INDEX jobs_parent ON jobs (parent, created) WHERE parent IS NOT NULL;

CREATE TABLE sessions (job TEXT, session TEXT, PRIMARY KEY (job, session)) WITHOUT ROWID;
CREATE INDEX sessions_session ON sessions (session);

CREATE TABLE spend (
	job TEXT, facet TEXT, key TEXT, at INTEGER, unknown INTEGER, partial INTEGER, cost INTEGER, estimate INTEGER,
	input INTEGER, cache_read INTEGER, cache_write INTEGER, output INTEGER,
	PRIMARY KEY (facet, at, key, job)
) WITHOUT ROWID;
CREATE INDEX spend_job ON spend (job);
CREATE TABLE pruned_read AS SELECT 0 AS bytes;
`

// upgrades[n] turns an index of version n into one with the schema and no jobs. That of
// release 0.1.0 keeps its spend, since nothing else tells of the jobs that it pruned.
var upgrades = [...]string{schema, `
CREATE TEMP TABLE kept AS SELECT ifnull((SELECT created || id FROM jobs WHERE id = job), rowid),
	facet, key, at, unknown, partial, cost, NULL, input, cache_read, cache_write, output FROM spend;
DROP TABLE jobs;
DROP TABLE counts;
DROP TABLE sessions;
DROP TABLE spend;
DROP TABLE daily;
` + schema + `INSERT INTO spend SELECT * FROM kept;`}

const indexVersion = len(upgrades)

// selectRows runs a query on an index that has every change made before the call.
// If the folder's own cannot be brought up to date, as on a read-only or full
// disk or while another process has it locked, that is a copy.
func selectRows[T any](s *Store, fields func(*T) []any, query string, args ...any) (rows []T, err error) {
	s.awaitLost()
	read := func(db *sql.DB) (err error) {
		rows, err = scan(db, fields, query, args...)
		return err
	}
	if err = s.onIndex(read); err != nil && !damaged(err) {
		err = s.onCopy(read)
	}
	return rows, s.indexFailure(err)
}

func (s *Store) selectIDs(query string, args ...any) ([]string, error) {
	return selectRows(s, oneText, query, args...)
}

type querier interface {
	Query(query string, args ...any) (*sql.Rows, error)
}

// scan returns a value for each row of a query. fields says where in it each column goes.
func scan[T any](q querier, fields func(*T) []any, query string, args ...any) ([]T, error) {
	rows, err := q.Query(query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	values := []T{}
	for rows.Next() {
		var value T
		if err := rows.Scan(fields(&value)...); err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, rows.Err()
}

func oneText(text *string) []any { return []any{text} }

// changeIndex calls fn in a transaction on the folder's own index.
func (s *Store) changeIndex(fn func(*indexTx) error) error {
	for began := time.Now(); time.Since(began) < patience; {
		err := s.onIndex(func(db *sql.DB) error { return transact(db, fn) })
		if sqliteCode(err) != sqlite3.SQLITE_BUSY && !errors.Is(err, errLocked) {
			return s.indexFailure(err)
		}
	}
	return lockedTooLong(s.path(indexFile))
}

// onIndex calls fn with the folder's own index, once that is open and up to date.
func (s *Store) onIndex(fn func(*sql.DB) error) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.index == nil {
		s.index, err = s.openIndex()
		if err != nil {
			return err
		}
	}
	pending, err := names(s.path(pendingDir))
	if err := cmp.Or(err, s.catchUp(s.index, pending, s.unmark)); err != nil {
		return err
	}
	return fn(s.index)
}

func (s *Store) openIndex() (*sql.DB, error) {
	// Two processes that turn on WAL in a new file at once can fail each other.
	lock, err := openLocked(s.home, os.O_RDONLY, syscall.LOCK_EX, briefly)
	if err != nil {
		return nil, err
	}
	defer release(lock)
	// SQLite gives its WAL and shared memory the mode of this file. An existing
	// one must not be opened here: closing it would drop this process's locks.
	if file, err := openFile(s.path(indexFile), os.O_WRONLY|os.O_CREATE|os.O_EXCL); err == nil {
		file.Close()
	} else if !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	// A commit must reach the disk before the jobs' pending marks are removed.
	db := connect(s.path(indexFile), "_txlock=immediate&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=journal_size_limit(4194304)")
	if err := s.upgrade(db); err != nil {
		db.Close()
		return nil, err
	}
	return db, nil
}

// onCopy calls fn with an up-to-date index in memory, and writes nothing.
func (s *Store) onCopy(fn func(*sql.DB) error) error {
	// The marks come first, since another process may index their jobs and remove them.
	pending, err := names(s.path(pendingDir))
	name, inMemory := "/"+rand.Text(), "mode=memory&cache=shared"
	db := connect(name, inMemory)
	defer db.Close()
	if err := cmp.Or(err, db.Ping()); err != nil {
		return err
	}
	query := "mode=ro"
	if wal, err := os.Stat(s.path(indexFile + "-wal")); err != nil || wal.Size() == 0 {
		query = "mode=ro&immutable=1" // The file is whole, and SQLite then makes none beside it.
	}
	own := connect(s.path(indexFile), query)
	_, _ = own.Exec(`VACUUM INTO ?`, "file:"+name+"?"+inMemory) // A copy that stays empty is filled from the jobs' folders.
	own.Close()
	if err := cmp.Or(s.upgrade(db), s.catchUp(db, pending, func(string, int64) {})); err != nil {
		return err
	}
	return fn(db)
}

func connect(path, query string) *sql.DB {
	query = fmt.Sprintf("_pragma=busy_timeout(%d)&_pragma=temp_store(MEMORY)&%s", briefly.Milliseconds(), query)
	db, _ := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: query}).String()) // Only its first use can fail.
	db.SetMaxOpenConns(1)
	return db
}

func sqliteCode(err error) int {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return failure.Code() & 0xff
	}
	return sqlite3.SQLITE_OK
}

func damaged(err error) bool {
	return sqliteCode(err) == sqlite3.SQLITE_CORRUPT || sqliteCode(err) == sqlite3.SQLITE_NOTADB
}

func (s *Store) indexFailure(err error) error {
	if damaged(err) {
		return event.Failf(event.StartFailed, "the job index is damaged: %v", err).
			WithHint("delete " + s.path(indexFile) + "*; reins builds it again from the jobs' folders")
	}
	return s.failure(err)
}

// upgrade brings a new or older index to this version, and fills it from the jobs' folders.
func (s *Store) upgrade(db *sql.DB) error {
	var version int
	if err := db.QueryRow(`PRAGMA user_version`).Scan(&version); err != nil || version >= indexVersion {
		return cmp.Or(err, s.checkVersion(version, indexVersion))
	}
	return transact(db, func(tx *indexTx) error {
		tx.run(fmt.Sprintf("%s PRAGMA user_version = %d", upgrades[version], indexVersion))
		ids, err := names(s.path(jobsDir))
		return cmp.Or(err, s.refresh(tx, ids, map[string]int64{}))
	})
}

// catchUp reads the pending jobs into the index, and calls unmark for those that no process holds.
func (s *Store) catchUp(db *sql.DB, pending []string, unmark func(id string, revision int64)) error {
	// A power cut can lose the mark of a running job.
	running, err := scan(db, oneText, `SELECT id FROM jobs WHERE state = 'running'`)
	if err != nil {
		return err
	}
	ids := slices.DeleteFunc(append(pending, running...), func(id string) bool { return !isID(id) })
	slices.Sort(ids)
	for chunk := range slices.Chunk(slices.Compact(ids), 1000) {
		settled := map[string]int64{}
		if err := transact(db, func(tx *indexTx) error { return s.refresh(tx, chunk, settled) }); err != nil {
			return err
		}
		for id, revision := range settled {
			unmark(id, revision)
		}
	}
	return nil
}

// refresh reads jobs into the index, and notes in settled the revisions of those that no process holds.
func (s *Store) refresh(tx *indexTx, ids []string, settled map[string]int64) error {
	// This comes first, since a job that a killed prune has left may have spent more since.
	err := s.putPrunedSpend(tx)
	for _, id := range ids {
		load := s.load
		if s.dying(id) { // A wait here would keep the index from everybody else.
			load = s.read
		}
		r, loadErr := load(id)
		switch {
		case errors.Is(loadErr, ErrNotFound):
			loadErr = s.putPrunedSpend(tx)
			tx.run(`DELETE FROM jobs WHERE id = ?`, id)
			tx.run(`DELETE FROM sessions WHERE job = ?`, id)
		case loadErr == nil:
			tx.put(&r)
		}
		if !r.Held {
			settled[id] = r.revision
		}
		err = cmp.Or(err, loadErr)
	}
	return err
}

// unmark removes a job's pending mark, unless it has changed since revision. A
// mark that stays only makes the index read the job once more.
func (s *Store) unmark(id string, revision int64) {
	e, err := s.lockEntry(id, briefly)
	if err == nil {
		defer release(e.file)
	}
	if err == nil && e.revision == revision || errors.Is(err, ErrNotFound) && revision == 0 {
		_ = syscall.Unlink(s.path(pendingDir, id))
	}
}

// An indexTx is a write transaction that prepares each statement once. After one has failed, it runs no more.
type indexTx struct {
	*sql.Tx
	prepared map[string]*sql.Stmt
	err      error
}

func transact(db *sql.DB, fn func(*indexTx) error) error {
	begun, err := db.Begin()
	if err != nil {
		return err
	}
	tx := &indexTx{Tx: begun, prepared: map[string]*sql.Stmt{}}
	if err := fn(tx); err != nil || tx.err != nil {
		_ = tx.Rollback() // SQLite may have rolled back already.
		return cmp.Or(tx.err, err)
	}
	return tx.Commit()
}

// run executes a statement, and reports whether it changed a row.
func (tx *indexTx) run(query string, args ...any) (changed bool) {
	if tx.err == nil && tx.prepared[query] == nil {
		tx.prepared[query], tx.err = tx.Prepare(query)
	}
	if tx.err != nil {
		return false
	}
	result, err := tx.prepared[query].Exec(args...)
	var rows int64
	if err == nil {
		rows, err = result.RowsAffected()
	}
	tx.err = err
	return rows > 0
}

// put writes a job into the index, unless it is there at that revision.
func (tx *indexTx) put(r *record) {
	var cause event.Code
	var finished *int64
	if r.Result != nil {
		finished = new(r.Finished.UnixNano())
		cause = cmp.Or(r.Result.Cause, &event.Cause{}).Code
	}
	changed := tx.run(`REPLACE INTO jobs SELECT ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?
		WHERE NOT EXISTS (SELECT 1 FROM jobs WHERE id = ?2 AND revision = ?3 AND state = ?4)`,
		r.Created.UnixNano(), r.ID, r.revision, string(r.State), string(cause), r.Agent, withSlash(r.origin()), withSlash(r.StartedIn),
		known(r.Owner), known(r.Batch), known(r.Key), known(r.Parent), finished)
	if !changed {
		return
	}
	sessions := []string{r.SessionID}
	for _, a := range cmp.Or(r.outcome(), &event.Result{}).Attempts {
		sessions = append(sessions, a.SessionID)
	}
	for _, session := range slices.Compact(sessions) {
		if session != "" {
			tx.run(`INSERT OR IGNORE INTO sessions VALUES (?, ?)`, r.ID, session)
		}
	}
	tx.putSpend(r)
}

func withSlash(dir string) string { return strings.TrimSuffix(dir, "/") + "/" }
