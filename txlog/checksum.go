package txlog

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
)

// checksum is the content of a version checksum file. Old writers leave out fields.
type checksum struct {
	TxnID             string    `json:"txnId,omitempty"`
	TableSizeBytes    *int64    `json:"tableSizeBytes"`
	NumFiles          *int      `json:"numFiles"`
	NumMetadata       int       `json:"numMetadata"`
	NumProtocol       int       `json:"numProtocol"`
	InCommitTimestamp int64     `json:"inCommitTimestampOpt,omitempty"`
	Metadata          *Metadata `json:"metadata"`
	Protocol          *Protocol `json:"protocol"`
}

func (l *Log) readChecksum(ctx context.Context, f logFile) (*checksum, error) {
	data, err := l.readSmall(ctx, f.path(), f.size)
	if err != nil {
		return nil, err
	}
	sum := new(checksum)
	if err := json.Unmarshal(data, sum); err != nil {
		return nil, &fileError{f, err}
	}
	return sum, nil
}

// check compares the checksum with a replayed state. Only Check acts on a
// difference: tables exist whose commits are right and whose checksums are not.
func (c *checksum) check(s *state) error {
	switch {
	case c.NumFiles != nil && *c.NumFiles != s.files.len:
		return fmt.Errorf("it counts %d live files, but the log gives %d", *c.NumFiles, s.files.len)
	case c.TableSizeBytes != nil && *c.TableSizeBytes != s.files.size:
		return fmt.Errorf("it counts %d live bytes, but the log gives %d", *c.TableSizeBytes, s.files.size)
	case c.Metadata != nil && s.metadata != nil && !c.Metadata.equivalent(s.metadata):
		return errMetadataDiffers
	case c.Protocol != nil && s.protocol != nil && !c.Protocol.Equal(s.protocol):
		return errProtocolDiffers
	}
	return nil
}

// writeChecksum writes the version checksum file of a snapshot that the commit with this id made.
func (l *Log) writeChecksum(ctx context.Context, s *Snapshot, id string) error {
	sum := checksum{
		TxnID: id, TableSizeBytes: &s.files.size, NumFiles: &s.files.len,
		NumMetadata: 1, NumProtocol: 1, Metadata: s.metadata.Clone(), Protocol: s.protocol,
	}
	if s.hasCommitTimestamps() {
		sum.InCommitTimestamp = s.timestamp.UnixMilli()
	}
	_, err := l.create(ctx, checksumName(s.version), func(w io.Writer) error { return json.NewEncoder(w).Encode(sum) })
	return err
}
