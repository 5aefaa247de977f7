package deltasink

import (
	"fmt"
	"net/url"
)

// action is a line of a commit, or a row of a checkpoint. It has one member. Delta's protocol gives the names.
type action struct {
	Txn        *transaction `json:"txn,omitempty" parquet:"txn"`
	Add        *addFile     `json:"add,omitempty" parquet:"add"`
	Remove     *removeFile  `json:"remove,omitempty" parquet:"remove"`
	MetaData   *metadata    `json:"metaData,omitempty" parquet:"metaData"`
	Protocol   *protocol    `json:"protocol,omitempty" parquet:"protocol"`
	CommitInfo *commitInfo  `json:"commitInfo,omitempty" parquet:"-"`
}

type transaction struct {
	AppID       string `json:"appId" parquet:"appId"`
	Version     int64  `json:"version" parquet:"version"`
	LastUpdated *int64 `json:"lastUpdated,omitempty" parquet:"lastUpdated"`
}

type addFile struct {
	Path             string             `json:"path" parquet:"path"`
	PartitionValues  map[string]*string `json:"partitionValues" parquet:"partitionValues"`
	Size             int64              `json:"size" parquet:"size"`
	ModificationTime int64              `json:"modificationTime" parquet:"modificationTime"`
	DataChange       bool               `json:"dataChange" parquet:"dataChange"`
	Stats            *string            `json:"stats,omitempty" parquet:"stats"`
	Tags             map[string]*string `json:"tags,omitempty" parquet:"tags,optional"`
	DeletionVector   *deletionVector    `json:"deletionVector,omitempty" parquet:"deletionVector"`
}

type removeFile struct {
	Path              string          `json:"path" parquet:"path"`
	DeletionTimestamp *int64          `json:"deletionTimestamp" parquet:"deletionTimestamp"`
	DataChange        bool            `json:"dataChange" parquet:"dataChange"`
	DeletionVector    *deletionVector `json:"deletionVector" parquet:"deletionVector"`
}

type deletionVector struct {
	StorageType    string `json:"storageType" parquet:"storageType"`
	PathOrInlineDv string `json:"pathOrInlineDv" parquet:"pathOrInlineDv"`
	Offset         *int32 `json:"offset" parquet:"offset"`
	SizeInBytes    int32  `json:"sizeInBytes" parquet:"sizeInBytes"`
	Cardinality    int64  `json:"cardinality" parquet:"cardinality"`
}

// fileID tells apart the files of a table. Writers escape a path each in their own way.
func fileID(path string, v *deletionVector) string {
	if plain, err := url.PathUnescape(path); err == nil {
		path = plain
	}
	switch {
	case v == nil:
		return path
	case v.Offset == nil:
		return fmt.Sprintf("%s\x00%s%s", path, v.StorageType, v.PathOrInlineDv)
	default:
		return fmt.Sprintf("%s\x00%s%s@%d", path, v.StorageType, v.PathOrInlineDv, *v.Offset)
	}
}

type metadata struct {
	ID               string            `json:"id" parquet:"id"`
	Name             *string           `json:"name,omitempty" parquet:"name"`
	Description      *string           `json:"description,omitempty" parquet:"description"`
	Format           fileFormat        `json:"format" parquet:"format"`
	SchemaString     string            `json:"schemaString" parquet:"schemaString"`
	PartitionColumns []string          `json:"partitionColumns" parquet:"partitionColumns,list"`
	Configuration    map[string]string `json:"configuration" parquet:"configuration"`
	CreatedTime      *int64            `json:"createdTime,omitempty" parquet:"createdTime"`
}

type fileFormat struct {
	Provider string            `json:"provider" parquet:"provider"`
	Options  map[string]string `json:"options" parquet:"options"`
}

type protocol struct {
	MinReaderVersion int32    `json:"minReaderVersion" parquet:"minReaderVersion"`
	MinWriterVersion int32    `json:"minWriterVersion" parquet:"minWriterVersion"`
	ReaderFeatures   []string `json:"readerFeatures,omitzero" parquet:"readerFeatures,optional,list"`
	WriterFeatures   []string `json:"writerFeatures,omitzero" parquet:"writerFeatures,optional,list"`
}

// commitInfo is free-form, so that of other writers is not read.
type commitInfo struct {
	Timestamp           int64             `json:"timestamp"`
	Operation           string            `json:"operation"`
	OperationParameters map[string]string `json:"operationParameters"`
	IsBlindAppend       bool              `json:"isBlindAppend"`
	EngineInfo          string            `json:"engineInfo"`
	TxnID               string            `json:"txnId"`
}

func (*commitInfo) UnmarshalJSON([]byte) error { return nil }
