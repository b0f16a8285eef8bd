// Package deltakey spells the names in a Delta table that deltafs acts on.
package deltakey

// Directories of a table.
const (
	LogDir        = "_delta_log"
	ChangeDataDir = "_change_data"
)

// Table properties.
const (
	AppendOnly             = "delta.appendOnly"
	AutoCompact            = "delta.autoOptimize.autoCompact"
	ChangeFeed             = "delta.enableChangeDataFeed"
	CheckpointInterval     = "delta.checkpointInterval"
	CheckpointPolicy       = "delta.checkpointPolicy"
	Codec                  = "delta.parquet.compression.codec"
	DeletionVectors        = "delta.enableDeletionVectors"
	FileRetention          = "delta.deletedFileRetentionDuration"
	IcebergCompatV1        = "delta.enableIcebergCompatV1"
	IcebergCompatV2        = "delta.enableIcebergCompatV2"
	InCommitTimestamps     = "delta.enableInCommitTimestamps"
	IndexedColumns         = "delta.dataSkippingNumIndexedCols"
	IsolationLevel         = "delta.isolationLevel"
	LogCleanup             = "delta.enableExpiredLogCleanup"
	LogRetention           = "delta.logRetentionDuration"
	MappingMode            = "delta.columnMapping.mode"
	MaxColumnID            = "delta.columnMapping.maxColumnId"
	MinReaderVersion       = "delta.minReaderVersion"
	MinWriterVersion       = "delta.minWriterVersion"
	ProtectedBefore        = "delta.requireCheckpointProtectionBeforeVersion"
	RandomPrefixes         = "delta.randomizeFilePrefixes"
	RandomPrefixLength     = "delta.randomPrefixLength"
	RowIDColumn            = "delta.rowTracking.materializedRowIdColumnName"
	RowTracking            = "delta.enableRowTracking"
	RowTrackingSuspended   = "delta.rowTrackingSuspended"
	RowVersionColumn       = "delta.rowTracking.materializedRowCommitVersionColumnName"
	StatsAsJSON            = "delta.checkpoint.writeStatsAsJson"
	StatsAsStruct          = "delta.checkpoint.writeStatsAsStruct"
	StatsColumns           = "delta.dataSkippingStatsColumns"
	SymlinkManifest        = "delta.compatibility.symlinkFormatManifest.enabled"
	TargetFileSize         = "delta.targetFileSize"
	TimestampsSinceTime    = "delta.inCommitTimestampEnablementTimestamp"
	TimestampsSinceVersion = "delta.inCommitTimestampEnablementVersion"
	TimeZone               = "deltafs.timezone"
	TxnRetention           = "delta.setTransactionRetentionDuration"
	TypeWidening           = "delta.enableTypeWidening"
	VariantShredding       = "delta.enableVariantShredding"
	WritePartitionColumns  = "delta.writePartitionColumnsToParquet"
)

// Prefixes of table properties.
const (
	ConstraintPrefix = "delta.constraints."
	FeaturePrefix    = "delta.feature."
)

// Keys of a field's metadata.
const (
	Collations        = "__COLLATIONS"
	Default           = "CURRENT_DEFAULT"
	FieldID           = "delta.columnMapping.id"
	Generated         = "delta.generationExpression"
	IdentityExplicit  = "delta.identity.allowExplicitInsert"
	IdentityStart     = "delta.identity.start"
	IdentityStep      = "delta.identity.step"
	IdentityWatermark = "delta.identity.highWaterMark"
	Invariants        = "delta.invariants"
	PhysicalName      = "delta.columnMapping.physicalName"
	SizedType         = "__CHAR_VARCHAR_TYPE_STRING"
	TypeChanges       = "delta.typeChanges"
)

// Metadata domains.
const (
	ClusteringDomain  = "delta.clustering"
	RowTrackingDomain = "delta.rowTracking"
)

// OncePrefix starts the application id of a txn action that records a file as loaded.
const OncePrefix = "deltafs.once/"

// RowTrackingPreserved is the tag of a commit that kept every row's id.
const RowTrackingPreserved = "delta.rowTracking.preserved"

// The columns that the change feed adds to a table's own.
const (
	ChangeType      = "_change_type"
	CommitVersion   = "_commit_version"
	CommitTimestamp = "_commit_timestamp"
)
