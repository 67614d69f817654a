// Package tccp is the folder of the tccp chain's steps, one package each, and
// holds their tests. service/controller/tccp.go puts the steps in order.
//
// No step imports another. They share internal/cfstack, which manages any
// CloudFormation stack of a cluster; internal/controlplane, which says what the
// state of the control-plane stack means for the rest of a teardown; and
// internal/ownership, which reads and writes the owner mark.
package tccp
