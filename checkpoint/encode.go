package checkpoint

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/filestats"
	"github.com/deltafs/deltafs/internal/partition"
	"github.com/deltafs/deltafs/txlog"
	"github.com/deltafs/deltafs/txlog/schema"
)

const parsedPartitionsName = "partitionValues_parsed"

// addColumnFor returns the add column with the forms of statistics that the table asks for.
func addColumnFor(snapshot *txlog.Snapshot) schema.Field {
	fields := slices.Clone(addColumn.Type.Fields)
	asStruct := snapshot.Enabled(deltakey.StatsAsStruct)
	if strings.EqualFold(snapshot.Property(deltakey.StatsAsJSON), "false") {
		fields = fields[:fields.Index("stats")]
		asStruct = asStruct || snapshot.Property(deltakey.StatsAsStruct) == ""
	}
	if !asStruct {
		return withFields(addColumn, fields...)
	}
	var partitions schema.Schema
	for _, name := range snapshot.PartitionColumns() {
		f := snapshot.Schema()[snapshot.Schema().Index(name)]
		partitions = append(partitions, nullable(f.StoredName(snapshot.Mapping()), f.Type))
	}
	if len(partitions) > 0 {
		fields = append(fields, nullable(parsedPartitionsName, schema.StructOf(partitions...)))
	}
	stats := filestats.StructType(snapshot.Schema(), snapshot.PartitionColumns(), snapshot.Mapping())
	return withFields(addColumn, append(fields, nullable(parsedStatsName, stats))...)
}

// The encoders below append an action's fields, in the order of columns.go.
// As in Spark's checkpoints, no file action is a change of data.

func encodeAdd(column *batch.Column, a *txlog.Add) {
	c := column.Children
	c[0].AppendString(a.Path)
	putMap(c[1], a.PartitionValues, putText)
	c[2].AppendInt(a.Size)
	c[3].AppendInt(a.ModificationTime)
	c[4].AppendBool(false)
	if a.Tags == nil {
		c[5].AppendNull()
	} else {
		putMap(c[5], a.Tags, (*batch.Column).AppendString)
	}
	putVector(c[6], a.DeletionVector)
	putOptional(c[7], a.BaseRowID)
	putOptional(c[8], a.DefaultRowCommitVersion)
	putText(c[9], a.ClusteringProvider)
	for i := 10; i < len(c); i++ {
		switch column.Type.Fields[i].Name {
		case parsedPartitionsName:
			putPartition(c[i], a.PartitionValues)
		case parsedStatsName:
			filestats.AppendParsed(c[i], json.RawMessage(a.Stats))
		default:
			putText(c[i], a.Stats)
		}
	}
}

func encodeRemove(column *batch.Column, r *txlog.Remove) {
	c := column.Children
	c[0].AppendString(r.Path)
	putTime(c[1], r.DeletionTimestamp)
	c[2].AppendBool(false)
	c[3].AppendBool(r.ExtendedFileMetadata)
	if r.ExtendedFileMetadata || r.PartitionValues != nil {
		putMap(c[4], r.PartitionValues, putText)
	} else {
		c[4].AppendNull()
	}
	if r.ExtendedFileMetadata || r.Size != 0 {
		c[5].AppendInt(r.Size)
	} else {
		c[5].AppendNull()
	}
	putVector(c[6], r.DeletionVector)
	putOptional(c[7], r.BaseRowID)
	putOptional(c[8], r.DefaultRowCommitVersion)
}

func encodeMetadata(column *batch.Column, m *txlog.Metadata) {
	c := column.Children
	c[0].AppendString(m.ID)
	putText(c[1], m.Name)
	putText(c[2], m.Description)
	c[3].Children[0].AppendString(m.Format.Provider)
	putMap(c[3].Children[1], m.Format.Options, (*batch.Column).AppendString)
	c[3].AppendNested()
	c[4].AppendString(m.SchemaString)
	putList(c[5], m.PartitionColumns, true)
	putMap(c[6], m.Configuration, (*batch.Column).AppendString)
	putTime(c[7], m.CreatedTime)
}

func encodeProtocol(column *batch.Column, p *txlog.Protocol) {
	const featureReader, featureWriter = 3, 7
	c := column.Children
	c[0].AppendInt(int64(p.MinReaderVersion))
	c[1].AppendInt(int64(p.MinWriterVersion))
	putList(c[2], p.ReaderFeatures, p.MinReaderVersion == featureReader)
	putList(c[3], p.WriterFeatures, p.MinWriterVersion == featureWriter)
}

func encodeTxn(column *batch.Column, t *txlog.Txn) {
	c := column.Children
	c[0].AppendString(t.AppID)
	c[1].AppendInt(t.Version)
	putTime(c[2], t.LastUpdated)
}

func encodeDomain(column *batch.Column, d *txlog.DomainMetadata) {
	c := column.Children
	c[0].AppendString(d.Domain)
	c[1].AppendString(d.Configuration)
	c[2].AppendBool(d.Removed)
}

func encodeV2(column *batch.Column, version int64) {
	column.Children[0].AppendInt(version)
	column.Children[1].AppendNull()
}

func putVector(column *batch.Column, v *txlog.DeletionVector) {
	if v == nil {
		column.AppendNull()
		return
	}
	c := column.Children
	c[0].AppendString(v.StorageType)
	c[1].AppendString(v.PathOrInlineDv)
	putOptional(c[2], v.Offset)
	c[3].AppendInt(int64(v.SizeInBytes))
	c[4].AppendInt(v.Cardinality)
	column.AppendNested()
}

// putPartition appends typed partition values. One that does not parse is null:
// the text in partitionValues stays the authority.
func putPartition(column *batch.Column, values map[string]string) {
	for i, c := range column.Children {
		if value, err := partition.Parse(values[column.Type.Fields[i].Name], c.Type); err == nil {
			c.AppendRange(value, 0, 1)
		} else {
			c.AppendNull()
		}
	}
	column.AppendNested()
}

// putText appends a string, or null for the empty one.
func putText(c *batch.Column, s string) {
	if s == "" {
		c.AppendNull()
	} else {
		c.AppendString(s)
	}
}

// putTime appends a time, or null for zero.
func putTime(c *batch.Column, millis int64) {
	if millis == 0 {
		c.AppendNull()
	} else {
		c.AppendInt(millis)
	}
}

func putOptional[T int32 | int64](c *batch.Column, n *T) {
	if n == nil {
		c.AppendNull()
	} else {
		c.AppendInt(int64(*n))
	}
}

func putList(c *batch.Column, list []string, present bool) {
	if !present {
		c.AppendNull()
		return
	}
	for _, s := range list {
		c.Children[0].AppendString(s)
	}
	c.AppendNested()
}

func putMap(c *batch.Column, values map[string]string, putValue func(*batch.Column, string)) {
	if len(values) > 0 {
		var room [8]string
		keys := slices.AppendSeq(room[:0], maps.Keys(values))
		slices.Sort(keys)
		for _, key := range keys {
			c.Children[0].AppendString(key)
			putValue(c.Children[1], values[key])
		}
	}
	c.AppendNested()
}
