// Package awssim is a stateful AWS simulator that aws-sdk-go talks to over HTTP.
// One loopback endpoint serves STS, CloudFormation, EC2, both load balancer
// APIs and Route 53. The call log names them "sts", "cloudformation", "ec2",
// "elb", "elbv2" and "route53".
//
// It models what a teardown can run into: asynchronous stack operations and all
// stack statuses, termination protection, request tokens, resources that really
// exist and block each other's deletion, paging, rate limits, and separate
// accounts and regions. A stack's resources appear when its creation starts;
// updates and deletions take effect when their time is up.
//
// It does not check signatures, IAM policies, quotas or resource properties that
// it has no use for. Templates have no parameters, conditions, mappings, exports
// or short-form intrinsics, and there are no change sets or nested stacks. A
// peering exists in one region only, and its far side is not checked. Nothing
// here has been compared with real AWS: it follows the SDK's documentation, the
// CloudFormation guide and publicly quoted error messages.
package awssim
