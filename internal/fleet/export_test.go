package fleet

// The tests that need no server use these.
var (
	Conduct = conduct
	Admit   = admit
	Remedy  = remedy
)

type Source = source

const RunWorkflow = runWorkflow
