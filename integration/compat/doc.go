// Package compat compares this tree with the baseline, an earlier version of
// holdfast. Its tests run under `make compat`; see docs/compatibility.md.
package compat
