// Package bastion holds the steps of the bastion chain, one to a folder, and
// their tests. What the steps share is in internal. Their order is in
// service/controller/bastion.go.
package bastion
