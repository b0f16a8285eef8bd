package checkpoint

import (
	"encoding/binary"
	"errors"
	"sync"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/filestats"
	"github.com/deltafs/deltafs/internal/slab"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

// A decodeFunc turns one row into an action. The columns are the fields of the
// action's struct, in the order of columns.go.
type decodeFunc func(d *decoder, c []*batch.Column, row int) error

type actionKind struct {
	column schema.Field
	decode decodeFunc
}

// rareKinds are the actions other than add.
var rareKinds = []actionKind{
	{removeColumn, (*decoder).remove},
	{metadataColumn, (*decoder).metadata},
	{protocolColumn, (*decoder).protocol},
	{txnColumn, (*decoder).txn},
	{domainColumn, (*decoder).domain},
	{sidecarColumn, (*decoder).sidecar},
}

// A partitionSet lets all the files of a partition share one map of values.
type partitionSet struct{ byKey sync.Map }

// A decoder collects the actions of one batch.
type decoder struct {
	out        *txlog.Actions
	scratch    []byte
	adds       slab.Values[txlog.Add]
	texts      slab.Texts
	partitions *partitionSet
	seen       map[string]map[string]string // spares the lock on partitions
}

func (d *decoder) add(c []*batch.Column, row int) error {
	add := d.adds.New()
	*add = txlog.Add{
		Path:                    d.texts.New(c[0].BytesAt(row)),
		PartitionValues:         d.partitionValues(c[1], row),
		Size:                    c[2].Ints[row],
		ModificationTime:        c[3].Ints[row],
		DataChange:              c[4].Bools[row],
		Tags:                    textMap(c[5], row),
		DeletionVector:          deletionVector(c[6], row),
		BaseRowID:               optional(c[7], row),
		DefaultRowCommitVersion: optional(c[8], row),
		ClusteringProvider:      text(c[9], row),
		Stats:                   text(c[10], row),
	}
	if parsed := c[len(addColumn.Type.Fields):]; add.Stats == "" && len(parsed) > 0 {
		d.scratch, _ = filestats.AppendJSON(d.scratch[:0], parsed[0], row)
		add.Stats = string(d.scratch)
	}
	if add.Path == "" || add.Size < 0 {
		return errors.New("an add action has no path or a negative size")
	}
	d.out.Adds = append(d.out.Adds, add)
	return nil
}

func (d *decoder) remove(c []*batch.Column, row int) error {
	remove := &txlog.Remove{
		Path:                    text(c[0], row),
		DeletionTimestamp:       c[1].Ints[row],
		DataChange:              c[2].Bools[row],
		ExtendedFileMetadata:    c[3].Bools[row],
		PartitionValues:         d.partitionValues(c[4], row),
		Size:                    c[5].Ints[row],
		DeletionVector:          deletionVector(c[6], row),
		BaseRowID:               optional(c[7], row),
		DefaultRowCommitVersion: optional(c[8], row),
	}
	if remove.Path == "" {
		return errors.New("a remove action has no path")
	}
	d.out.Removes = append(d.out.Removes, remove)
	return nil
}

func (d *decoder) metadata(c []*batch.Column, row int) error {
	format := c[3].Children
	d.out.Metadata = &txlog.Metadata{
		ID:               text(c[0], row),
		Name:             text(c[1], row),
		Description:      text(c[2], row),
		Format:           txlog.Format{Provider: text(format[0], row), Options: textMap(format[1], row)},
		SchemaString:     text(c[4], row),
		PartitionColumns: textList(c[5], row),
		Configuration:    textMap(c[6], row),
		CreatedTime:      c[7].Ints[row],
	}
	if d.out.Metadata.SchemaString == "" {
		return errors.New("the metaData action has no schema")
	}
	return nil
}

func (d *decoder) protocol(c []*batch.Column, row int) error {
	d.out.Protocol = &txlog.Protocol{
		MinReaderVersion: int(c[0].Ints[row]),
		MinWriterVersion: int(c[1].Ints[row]),
		ReaderFeatures:   textList(c[2], row),
		WriterFeatures:   textList(c[3], row),
	}
	return nil
}

func (d *decoder) txn(c []*batch.Column, row int) error {
	d.out.Txns = append(d.out.Txns, &txlog.Txn{AppID: text(c[0], row), Version: c[1].Ints[row], LastUpdated: c[2].Ints[row]})
	return nil
}

func (d *decoder) domain(c []*batch.Column, row int) error {
	d.out.Domains = append(d.out.Domains, &txlog.DomainMetadata{
		Domain: text(c[0], row), Configuration: text(c[1], row), Removed: c[2].Bools[row],
	})
	return nil
}

func (d *decoder) sidecar(c []*batch.Column, row int) error {
	d.out.Sidecars = append(d.out.Sidecars, &txlog.Sidecar{Path: text(c[0], row), SizeInBytes: c[1].Ints[row]})
	return nil
}

func (d *decoder) partitionValues(c *batch.Column, row int) map[string]string {
	if c.IsNull(row) {
		return nil
	}
	key := d.scratch[:0]
	for i, end := c.Span(row); i < end; i++ {
		for _, child := range c.Children {
			key = append(binary.AppendUvarint(key, uint64(len(child.BytesAt(i)))), child.BytesAt(i)...)
		}
	}
	d.scratch = key
	values, ok := d.seen[string(key)]
	if !ok {
		name := string(key)
		shared, _ := d.partitions.byKey.LoadOrStore(name, textMap(c, row))
		values = shared.(map[string]string)
		if d.seen == nil {
			d.seen = map[string]map[string]string{}
		}
		d.seen[name] = values
	}
	return values
}

func deletionVector(c *batch.Column, row int) *txlog.DeletionVector {
	// Some writers store an absent vector as a struct of empty fields.
	if c.IsNull(row) || len(c.Children[0].BytesAt(row))+len(c.Children[1].BytesAt(row)) == 0 {
		return nil
	}
	f := c.Children
	vector := &txlog.DeletionVector{
		StorageType:    text(f[0], row),
		PathOrInlineDv: text(f[1], row),
		SizeInBytes:    int32(f[3].Ints[row]),
		Cardinality:    f[4].Ints[row],
	}
	if !f[2].IsNull(row) {
		vector.Offset = new(int32(f[2].Ints[row]))
	}
	return vector
}

func text(c *batch.Column, row int) string { return string(c.BytesAt(row)) }

func optional(c *batch.Column, row int) *int64 {
	if c.IsNull(row) {
		return nil
	}
	return new(c.Ints[row])
}

func textList(c *batch.Column, row int) []string {
	if c.IsNull(row) {
		return nil
	}
	list := []string{}
	for i, end := c.Span(row); i < end; i++ {
		list = append(list, text(c.Children[0], i))
	}
	return list
}

func textMap(c *batch.Column, row int) map[string]string {
	if c.IsNull(row) {
		return nil
	}
	values := map[string]string{}
	for i, end := c.Span(row); i < end; i++ {
		values[text(c.Children[0], i)] = text(c.Children[1], i)
	}
	return values
}
