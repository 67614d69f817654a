package azure

// Codes of waits.
const (
	// CodeWorking waits for an operation that Azure has accepted.
	CodeWorking = "AzureWorking"
	// CodeBusy waits for somebody else's operation.
	CodeBusy = "AzureBusy"
	// CodeInUse waits until nothing uses a part.
	CodeInUse = "AzureInUse"
	// CodeThrottled waits for a subscription's rate limit.
	CodeThrottled = "AzureThrottled"
)

// Codes of failures.
const (
	// CodeSecretInvalid is a Secret with missing or malformed keys.
	CodeSecretInvalid = "AzureSecretInvalid"
	// CodeUnauthenticated is a credential that Azure does not accept.
	CodeUnauthenticated = "AzureUnauthenticated"
	// CodeUnauthorized is a missing role, or a policy's veto.
	CodeUnauthorized = "AzureUnauthorized"
	// CodeLocked is a management lock or a disabled subscription.
	CodeLocked = "AzureLocked"
	// CodeQuotaExceeded is a limit of the subscription, subnet or security group.
	CodeQuotaExceeded = "AzureQuotaExceeded"
	// CodeNoCapacity is a machine size that Azure has run out of.
	CodeNoCapacity = "AzureNoCapacity"
	// CodeOverconstrained is a machine that Azure cannot place at present.
	CodeOverconstrained = "AzureOverconstrained"
	// CodeRejected is a request that is wrong, or names something that does not exist.
	CodeRejected = "AzureRejected"
	// CodeUnavailable is an internal error of Azure's, no answer, or an answer from something else.
	CodeUnavailable = "AzureUnavailable"
	// CodeFailed is any other failure.
	CodeFailed = "AzureFailed"
)

// azureCodes are the error codes whose HTTP status would mislead, or that come without one.
var azureCodes = map[string][]string{
	CodeBusy: {
		"AnotherOperationInProgress", "RetryableError", "RetryableErrorDueToAnotherOperation", "ReferencedResourceNotProvisioned",
		"SecurityRuleConflict", "ResourceGroupBeingDeleted", "OperationPreempted", "Canceled",
	},
	CodeInUse:           {"NicInUse", "NicReservedForAnotherVm", "PublicIPAddressCannotBeDeleted", "PublicIPAddressInUse"},
	CodeUnauthenticated: {"InvalidSubscriptionId", "SubscriptionNotFound"},
	CodeUnauthorized:    {"invalid_grant", "unauthorized_client", "RequestDisallowedByPolicy"},
	CodeLocked:          {"ScopeLocked", "ReadOnlyDisabledSubscription"},
	CodeQuotaExceeded:   {"QuotaExceeded", "ResourceQuotaExceeded", "PublicIPCountLimitReached", "SecurityRulesCountLimitReached", "SubnetIsFull"},
	CodeNoCapacity:      {"SkuNotAvailable", "AllocationFailed", "ZonalAllocationFailed"},
	CodeOverconstrained: {"OverconstrainedAllocationRequest", "OverconstrainedZonalAllocationRequest"},
	CodeRejected:        {"InvalidParameter", "NetcfgInvalidSubnet", "PlatformImageNotFound", "GalleryImageNotFound"},
	CodeUnavailable:     {"InternalServerError", "InternalExecutionError", "InternalOperationError"},
}

// remedies go into the message, because Gardener shows its users nothing else.
var remedies = map[string]string{
	CodeUnauthenticated: "provide working credentials",
	CodeUnauthorized:    "grant the permission",
	CodeLocked:          "lift the lock",
	CodeQuotaExceeded:   "raise the limit or make room",
	CodeRejected:        "correct the configuration",
}
