// Package spark checks deltafs against Delta on Spark. Its tests have the build
// tag spark, and "tests/long spark" runs them.
package spark
