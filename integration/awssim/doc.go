// Package awssim is a stateful AWS simulator that aws-sdk-go talks to over HTTP.
// One loopback endpoint serves all services. The call log names them "sts", "iam",
// "cloudformation", "ec2", "elb", "elbv2", "route53", "kms" and "s3". An S3 client
// needs S3ForcePathStyle.
//
// It models what a build or a teardown can run into: asynchronous stack operations
// and all stack statuses, change sets, termination protection, request tokens,
// resources that really exist and block each other's deletion, paging, rate limits,
// IAM policies, and separate accounts and regions. A stack's resources appear when
// its creation starts; updates and deletions take effect when their time is up.
//
// # Accounts and permissions
//
// Any access key is the user [Operator] in [HomeAccount], unless it is [Connect]'s or
// [Sim.AddUser] gave it to another. Any role can be assumed, unless [Sim.DenyRole], [Sim.RequireExternalID]
// or, for a role that a stack made, its trust policy says otherwise. GetRole and a
// peering's PeerRoleArn know only the roles that stacks made.
//
// [Sim.Enforce] holds principals to policies from [ParsePolicy] or [PoliciesIn]. That
// covers CloudFormation's own calls, which handler.go lists by resource type. Each call
// is judged on its main resource only. A call that no statement covers is refused and
// shows in [Sim.Violations]; [Policy.Unused] lists the actions that nothing needed.
//
// # Setting up and looking
//
// The methods of [Region] log no calls. The Add methods add one thing. [Region.SeedManagement]
// adds an installation, [Region.SeedUpstream] all that aws-operator builds for a cluster in both
// accounts, and [Region.SeedNodePoolNetwork] a node pool with its own range. [Region.Inventory]
// lists a region and [Sim.Remaining] an account, by the ids that the call log has as targets.
//
// # Behaviour to expect
//
//   - Each request to a bucket with logging on at once adds an object to the log bucket,
//     so a bucket that logs to itself cannot be emptied until logging is off.
//   - A key that awaits deletion stays, with its alias. Remove ends the wait.
//   - A change set is ready after OperationTime, even in a frozen region. Its Replacement
//     is Conditional where a create-only property reads an attribute of a resource that
//     changes in any way, or where a classic load balancer's subnets or health check change.
//   - A replacement is made before the old resource goes, so a route or a rule that only
//     moves to another logical id is refused as a duplicate.
//   - A peering between accounts shows in both, with its tags in the requester's only.
//
// # Limits
//
// It does not check signatures, quotas, key policies or resource properties that it has no
// use for. Bucket policies bind only log delivery, and reads never lag behind writes, apart
// from [Region.HideNextStack]. Templates have no parameters, conditions, mappings, exports,
// short-form intrinsics or nested stacks. Change sets show no property values, and compare what
// a function yields where AWS may compare how it is spelled. VPCs have no main route table.
// Nothing here has been compared with real AWS: it follows the SDK's
// documentation, the resource schemas, the CloudFormation guide and publicly quoted errors.
package awssim
