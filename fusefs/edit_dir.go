package fusefs

var _ dirMaker = editDir{}

// editDir is edit/. It takes no files, and the working copies in it behave as directories of incoming/ do.
type editDir struct{ incomingDir }

func (d sourceDir) editEntry() (entry, error) {
	if d.fs.spool == nil || !d.MayWrite() {
		return entry{}, errNotFound
	}
	return entry{node: editDir{incomingDir{d.fs.spool.Edit(d.Location()+d.fs.stateSuffix, d.Dir), d}}, ttl: d.Table().Head().TTL()}, nil
}

// attr admits those who may use incoming/.
func (d editDir) attr() (attributes, error) {
	return d.table.dropAccess().dirAttributes(d.Attr().ModTime, 0), nil
}

// mkdir makes a working copy of the latest version.
func (d editDir) mkdir(r request, name string, mode uint32) (entry, error) {
	v, err := d.table.Table().Head().Newest()
	if err != nil {
		return entry{}, err
	}
	child, err := d.CheckOut(d.table.fs.ctx, name, r.newAttr(mode), v.Snapshot)
	if err != nil {
		return entry{}, err
	}
	return d.table.incomingEntry(child), nil
}
