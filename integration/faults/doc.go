// Package faults reruns each chain's life with a fault at every write, and
// judges each run from outside. It has only tests; see docs/faults.md.
package faults
