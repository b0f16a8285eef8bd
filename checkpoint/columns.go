package checkpoint

import "github.com/deltafs/deltafs/txlog/schema"

const vectorType = `struct<storageType:string, pathOrInlineDv:string, offset:int, sizeInBytes:int, cardinality:long>`

// The columns of a checkpoint. Each row holds one action, in one of them.
var (
	addColumn = column("add", `path:string, partitionValues:map<string,string>, size:long, modificationTime:long,
		dataChange:boolean, tags:map<string,string>, deletionVector:`+vectorType+`, baseRowId:long,
		defaultRowCommitVersion:long, clusteringProvider:string, stats:string`)
	removeColumn = column("remove", `path:string, deletionTimestamp:long, dataChange:boolean,
		extendedFileMetadata:boolean, partitionValues:map<string,string>, size:long,
		deletionVector:`+vectorType+`, baseRowId:long, defaultRowCommitVersion:long`)
	metadataColumn = column("metaData", `id:string, name:string, description:string,
		format:struct<provider:string, options:map<string,string>>, schemaString:string,
		partitionColumns:array<string>, configuration:map<string,string>, createdTime:long`)
	protocolColumn = column("protocol", `minReaderVersion:int, minWriterVersion:int,
		readerFeatures:array<string>, writerFeatures:array<string>`)
	txnColumn     = column("txn", `appId:string, version:long, lastUpdated:long`)
	domainColumn  = column("domainMetadata", `domain:string, configuration:string, removed:boolean`)
	sidecarColumn = column("sidecar", `path:string, sizeInBytes:long, modificationTime:long, tags:map<string,string>`)
	v2Column      = column("checkpointMetadata", `version:long, tags:map<string,string>`)
)

func column(name, fields string) schema.Field {
	t, err := schema.ParseType("struct<" + fields + ">")
	if err != nil {
		panic(err)
	}
	return nullable(name, t)
}

func nullable(name string, t schema.Type) schema.Field {
	return schema.Field{Name: name, Type: t, Nullable: true}
}

// withFields returns the struct column f with other fields.
func withFields(f schema.Field, fields ...schema.Field) schema.Field {
	return nullable(f.Name, schema.StructOf(fields...))
}

const parsedStatsName = "stats_parsed"
