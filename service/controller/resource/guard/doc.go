// Package guard has the steps of the guard chain, a package each. They put a DeletionGuard in force and
// keep the order that it asks for. The judging of requests is in service/internal/guard.
package guard
