// Package orphans is the folder of the steps that the chains for an OrphanCleanup add to tccp's and
// bastion's, and holds their tests. service/controller/orphans.go puts the steps in order.
package orphans
