// Package faults reruns each chain's life with a fault, or a person's act, at
// every point, and judges each run from outside. It has only tests; see docs/faults.md.
package faults
