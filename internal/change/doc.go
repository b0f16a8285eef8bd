// Package change deletes, updates, upserts and rearranges the rows of a table.
//
// Each operation picks files by the log, searches them for its rows, and then
// stages groups: groups of those files, each with the new files that replace
// it. All the groups are one commit. After a conflict the operation runs again
// on the new version, and keeps the groups that the other writer left valid.
package change
