// Package cleanup is the folder of the cleanup chain's one step, reimport, and
// of its tests. docs/cleanup.md says what it does for a user.
package cleanup
