package txlog

import (
	"bufio"
	"encoding/json"
	"io"
)

// nullable spells the empty partition value as null, and no values as {}.
func nullable(values map[string]string) map[string]*string {
	out := make(map[string]*string, len(values))
	for key, value := range values {
		if out[key] = nil; value != "" {
			out[key] = &value
		}
	}
	return out
}

// The fields of these types take the place of the embedded ones with the same names.
type (
	wireAdd struct {
		*Add
		PartitionValues map[string]*string `json:"partitionValues"`
	}
	wireRemove struct {
		*Remove
		PartitionValues map[string]*string `json:"partitionValues,omitzero"`
		Size            *int64             `json:"size,omitempty"`
	}
	wireCDC struct {
		*CDC
		PartitionValues map[string]*string `json:"partitionValues"`
		DataChange      bool               `json:"dataChange"`
	}
)

// encodeCommit writes a commit file. The commitInfo comes first, as in-commit timestamps require.
func encodeCommit(w io.Writer, info json.RawMessage, actions *Actions) error {
	buffered := bufio.NewWriter(w)
	encoder := json.NewEncoder(lineLimiter{buffered})
	encoder.SetEscapeHTML(false)
	var err error
	line := func(name string, action any) {
		if err == nil {
			err = encoder.Encode(map[string]any{name: action})
		}
	}
	line("commitInfo", info)
	if actions.Protocol != nil {
		line("protocol", actions.Protocol)
	}
	if actions.Metadata != nil {
		line("metaData", actions.Metadata)
	}
	for _, txn := range actions.Txns {
		line("txn", txn)
	}
	for _, domain := range actions.Domains {
		line("domainMetadata", domain)
	}
	for _, remove := range actions.Removes {
		wire := wireRemove{Remove: remove}
		if remove.ExtendedFileMetadata {
			wire.PartitionValues, wire.Size = nullable(remove.PartitionValues), &remove.Size
		}
		line("remove", wire)
	}
	for _, add := range actions.Adds {
		line("add", wireAdd{add, nullable(add.PartitionValues)})
	}
	for _, cdc := range actions.CDC {
		line("cdc", wireCDC{CDC: cdc, PartitionValues: nullable(cdc.PartitionValues)})
	}
	if err != nil {
		return err
	}
	return buffered.Flush()
}

// A lineLimiter refuses an action that could not be read back. Each Write is one line.
type lineLimiter struct{ w io.Writer }

func (l lineLimiter) Write(line []byte) (int, error) {
	if len(line) > maxActionBytes {
		return 0, errLongLine
	}
	return l.w.Write(line)
}
