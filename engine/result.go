package engine

import (
	"errors"

	"github.com/deltafs/deltafs/internal/refusal"
)

// Result reports what an operation did to a table.
type Result struct {
	// Version is the version that the operation committed. If it committed
	// nothing, it is the version that it found, or -1 if there is no table.
	Version int64 `json:"version"`
	// Committed is false if there was nothing to do.
	Committed    bool  `json:"committed"`
	RowsAdded    int64 `json:"rows_added"`
	RowsRemoved  int64 `json:"rows_removed"`
	FilesAdded   int64 `json:"files_added"`
	FilesRemoved int64 `json:"files_removed"`
	// Skipped names the inputs that AppendOptions.Once left out.
	Skipped []string `json:"skipped,omitempty"`
	// Notes says, in a sentence each, what the caller might not expect.
	Notes []string `json:"notes,omitempty"`
	// RowsRejected counts the bad rows that went to AppendOptions.KeepBadRows.
	RowsRejected int64 `json:"rows_rejected,omitempty"`
}

// Fault is one reason to refuse rows. Only Rule is always set.
type Fault struct {
	File string `json:"file,omitempty"`
	// Line counts from 1. In Parquet and XLSX it is the row's number.
	Line int64 `json:"line,omitempty"`
	// Column is a dotted path for a nested field.
	Column string `json:"column,omitempty"`
	Value  string `json:"value,omitempty"`
	// Rule says what is wrong, and Remedy what would put it right.
	Rule   string `json:"rule"`
	Remedy string `json:"remedy,omitempty"`
}

// RejectedError means that rows do not fit the table's schema or break its
// rules. The table is unchanged.
type RejectedError struct {
	// Faults holds the first 20 of the Total.
	Faults []Fault `json:"faults"`
	Total  int64   `json:"total"`
	// Detail holds further lines, such as the two schemas that differ.
	Detail string `json:"detail,omitempty"`
}

// Error gives a line for each fault, then their total and the detail. It is
// safe to print on a terminal.
func (e *RejectedError) Error() string {
	rejection := refusal.Error{Total: e.Total, Detail: e.Detail}
	for _, f := range e.Faults {
		rejection.Faults = append(rejection.Faults, refusal.Fault{
			File: f.File, Line: f.Line, Column: f.Column, Value: f.Value, Rule: f.Rule, Remedy: f.Remedy,
		})
	}
	return rejection.Error()
}

// publicError turns a rejection into a *RejectedError, and leaves other errors as they are.
func publicError(err error) error {
	rejection, ok := errors.AsType[*refusal.Error](err)
	if !ok {
		return err
	}
	rejected := &RejectedError{Total: rejection.Total, Detail: rejection.Detail}
	for _, f := range rejection.Faults {
		rejected.Faults = append(rejected.Faults, Fault{
			File: f.File, Line: f.Line, Column: f.Column, Value: f.Value, Rule: f.Rule, Remedy: f.Remedy,
		})
	}
	return rejected
}
