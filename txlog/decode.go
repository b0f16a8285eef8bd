package txlog

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// wireAction is one line of a log file. Unknown actions and fields are ignored.
type wireAction struct {
	CommitInfo json.RawMessage `json:"commitInfo"`
	Metadata   *Metadata       `json:"metaData"`
	Protocol   *Protocol       `json:"protocol"`
	Add        *Add            `json:"add"`
	Remove     *Remove         `json:"remove"`
	CDC        *CDC            `json:"cdc"`
	Txn        *Txn            `json:"txn"`
	Domain     *DomainMetadata `json:"domainMetadata"`
	Sidecar    *Sidecar        `json:"sidecar"`
}

// decodeActions parses whole lines that start at the given offset of a file.
// The scanner takes the file actions, which are nearly all of a large log, and
// encoding/json takes whatever it declines.
func decodeActions(data []byte, offset int64, partitions *partitionSet) (*Actions, error) {
	actions := &Actions{}
	s := scanner{data: data, partitions: partitions}
	for s.skipSpace(); s.pos < len(data); s.skipSpace() {
		start := s.pos
		if s.fileAction(actions) {
			continue
		}
		n, err := decodeAction(data[start:], actions)
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return nil, fmt.Errorf("truncated in the action at byte %d", offset+int64(start))
		} else if err != nil {
			return nil, fmt.Errorf("the action at byte %d: %w", offset+int64(start), err)
		}
		s.pos = start + n
	}
	return actions, nil
}

// decodeAction adds the first action in data to actions, and returns its length.
func decodeAction(data []byte, actions *Actions) (int, error) {
	if data[0] != '{' {
		return 0, errors.New("not a JSON object")
	}
	var w wireAction
	decoder := json.NewDecoder(bytes.NewReader(data))
	if err := decoder.Decode(&w); err != nil {
		return 0, err
	}
	one := Actions{
		Info: decodeInfo(w.CommitInfo), Metadata: w.Metadata, Protocol: w.Protocol,
		Adds: listOf(w.Add), Removes: listOf(w.Remove), CDC: listOf(w.CDC),
		Txns: listOf(w.Txn), Domains: listOf(w.Domain), Sidecars: listOf(w.Sidecar),
	}
	if err := one.checkFiles(); err != nil {
		return 0, err
	}
	actions.extend(&one)
	return int(decoder.InputOffset()), nil
}

func listOf[T any](action *T) []*T {
	if action == nil {
		return nil
	}
	return []*T{action}
}

// checkFiles refuses file actions that cannot name a file.
func (a *Actions) checkFiles() error {
	for _, add := range a.Adds {
		if add.Path == "" || add.Size < 0 {
			return errors.New("an add action has no path or a negative size")
		}
	}
	for _, remove := range a.Removes {
		if remove.Path == "" {
			return errors.New("a remove action has no path")
		}
	}
	for _, cdc := range a.CDC {
		if cdc.Path == "" {
			return errors.New("a cdc action has no path")
		}
	}
	return nil
}

func decodeInfo(raw json.RawMessage) *CommitInfo {
	var fields map[string]json.RawMessage
	if raw == nil || json.Unmarshal(raw, &fields) != nil || fields == nil {
		return nil
	}
	take := func(key string, value any) {
		if raw, ok := fields[key]; ok && json.Unmarshal(raw, value) == nil {
			delete(fields, key)
		}
	}
	info := &CommitInfo{Extra: fields}
	var parameters, metrics map[string]json.RawMessage
	take("txnId", &info.ID)
	take("timestamp", &info.Timestamp)
	take("inCommitTimestamp", &info.InCommitTimestamp)
	take("operation", &info.Operation)
	take("isBlindAppend", &info.IsBlindAppend)
	take("operationParameters", &parameters)
	take("operationMetrics", &metrics)
	info.Parameters, info.Metrics = asText(parameters), asText(metrics)
	return info
}

func asText(values map[string]json.RawMessage) map[string]string {
	if values == nil {
		return nil
	}
	texts := make(map[string]string, len(values))
	for key, raw := range values {
		var text string
		if raw[0] != '"' || json.Unmarshal(raw, &text) != nil {
			text = string(raw)
		}
		texts[key] = text
	}
	return texts
}
