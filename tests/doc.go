// Package tests drives the real binary on real mounts, and checks its tables
// with other implementations of Delta.
package tests
