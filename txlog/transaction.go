package txlog

// Transaction is a change to commit, with what it read in order to decide on it.
// [Log.Commit] leaves it and its actions as they are.
type Transaction struct {
	// ID identifies the commit for [Log.FindCommit]. If it is empty, a random one is used.
	ID string
	// Operation, Parameters, Metrics and Extra go into the commit's commitInfo.
	Operation  string
	Parameters map[string]string
	Metrics    map[string]string
	Extra      map[string]any

	// Metadata, if not nil, replaces the table's definition. A new table needs it.
	Metadata *Metadata
	// Protocol, if not nil, replaces the protocol. Otherwise the protocol is
	// raised as far as Metadata needs.
	Protocol *Protocol
	// Adds without a BaseRowID get fresh row ids where rows are tracked. Those
	// whose path is not live are dated after every live file, in the order
	// given, unless KeepFileTimes is set.
	Adds          []*Add
	KeepFileTimes bool
	Removes       []*Remove
	CDC           []*CDC
	Txns          []*Txn
	Domains       []*DomainMetadata

	// AwaitFiles, if set, returns once the files that the transaction adds are durable, and
	// may be called more than once. Its error ends the commit before anyone can see it.
	// On a disk, the commit's own file is written and synced meanwhile.
	AwaitFiles func() error

	// ReadFiles conflict with a commit that removes one of them. So do Removes.
	ReadFiles []*Add
	// ReadsMatch reports whether the transaction would have read a file that
	// another commit added. It is nil if no rows were looked for.
	ReadsMatch func(*Add) bool
	// Exclusive makes every commit after the base a conflict.
	Exclusive bool
}
