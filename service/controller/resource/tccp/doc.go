// Package tccp is the folder of the tccp chain's steps, one package each, and
// holds their tests. service/controller/tccp.go puts the steps in order.
//
// No step imports another. They share internal/cfstack, which manages any
// CloudFormation stack of a cluster, and internal/controlplane, which says what
// the state of the control-plane stack means for the rest of a teardown.
package tccp
