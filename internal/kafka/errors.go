package kafka

import (
	"errors"
	"fmt"
	"slices"

	"github.com/IBM/sarama"

	"github.com/kappa/kappa/internal/kafka/wire"
)

var (
	// ErrUnreachable means that Connect found no broker to talk to.
	ErrUnreachable = errors.New("cannot reach Kafka")
	// ErrAuthentication means that a broker and the client did not accept each
	// other, or that the settings do not suit the listener.
	ErrAuthentication = errors.New("authentication failed")
	// ErrNotAuthorized means that an ACL is missing.
	ErrNotAuthorized = errors.New("not authorised")
	// ErrUnknownTopic means that a topic or partition stayed unknown for longer
	// than news of its creation takes to spread.
	ErrUnknownTopic = errors.New("unknown topic or partition")
	// ErrTopicRemade means that a topic is not the one that the Client first saw
	// under its name. Brokers before Kafka 2.8 do not tell.
	ErrTopicRemade = errors.New("the topic was deleted and created again")
	// ErrOffsetOutOfRange means that an offset lies outside a partition's log.
	ErrOffsetOutOfRange = errors.New("offset out of range")
	// ErrCorrupt means that a partition holds a batch that cannot be decoded.
	ErrCorrupt = errors.New("unreadable record batch")
	// ErrUnstable means that an open transaction has offsets of the group.
	ErrUnstable = errors.New("unstable offsets")
	// ErrClosed means that the Client has been closed.
	ErrClosed = errors.New("the Kafka client is closed")
)

// class says what to do about a failure. A later class outranks an earlier one.
type class int8

const (
	// busy: the right broker was asked too early. Ask it again soon.
	busy class = iota
	// moved: look up the leader or coordinator again, then retry.
	moved
	// missing: like moved for a few seconds, then fatal.
	missing
	// superseded: the producer's epoch or the member's generation is over.
	// The same request can never succeed, but starting afresh can.
	superseded
	// fatal: someone has to change something.
	fatal
)

type meaning struct {
	class class
	// text gives the cause and the remedy. Where it is empty, sarama's
	// description is used.
	text string
	// is, if set, is the exported error that this one matches.
	is error
}

const fencedText = "the transaction timed out, or its producer was fenced"

// meanings classifies the brokers' errors. One that is not listed is fatal.
var meanings = map[sarama.KError]meaning{
	sarama.ErrConcurrentTransactions:  {class: busy, text: "the previous transaction is still ending"},
	sarama.ErrOffsetsLoadInProgress:   {class: busy},
	sarama.ErrOperationNotAttempted:   {class: busy},
	sarama.ErrUnstableOffsetCommit:    {class: busy, text: "an open transaction holds offsets of the group", is: ErrUnstable},
	sarama.ErrThrottlingQuotaExceeded: {class: busy, text: "this client exceeds a quota; if this lasts, raise it"},

	sarama.ErrLeaderNotAvailable:              {class: moved},
	sarama.ErrNotLeaderForPartition:           {class: moved},
	sarama.ErrRequestTimedOut:                 {class: moved},
	sarama.ErrBrokerNotAvailable:              {class: moved},
	sarama.ErrReplicaNotAvailable:             {class: moved},
	sarama.ErrNetworkException:                {class: moved},
	sarama.ErrConsumerCoordinatorNotAvailable: {class: moved, text: "no coordinator is available; if this lasts, check that the cluster has as many brokers as offsets.topic.replication.factor and transaction.state.log.replication.factor ask for, or set Config.AtLeastOnce if it offers no transactions"},
	sarama.ErrNotCoordinatorForConsumer:       {class: moved},
	sarama.ErrNotEnoughReplicas:               {class: moved},
	sarama.ErrNotEnoughReplicasAfterAppend:    {class: moved},
	sarama.ErrNotController:                   {class: moved},
	sarama.ErrKafkaStorageError:               {class: moved},
	sarama.ErrListenerNotFound:                {class: moved},
	sarama.ErrFencedLeaderEpoch:               {class: moved},
	sarama.ErrUnknownLeaderEpoch:              {class: moved},
	sarama.ErrOffsetNotAvailable:              {class: moved},
	sarama.ErrInconsistentTopicID:             {class: moved},

	sarama.ErrUnknownTopicOrPartition: {missing, "it does not exist; create the topic, or correct its name", ErrUnknownTopic},
	sarama.ErrUnknownTopicID:          {missing, "it does not exist; create the topic, or correct its name", ErrUnknownTopic},

	sarama.ErrIllegalGeneration:            {class: superseded},
	sarama.ErrUnknownMemberId:              {class: superseded},
	sarama.ErrRebalanceInProgress:          {class: superseded},
	sarama.ErrMemberIdRequired:             {class: superseded},
	sarama.ErrGroupIDNotFound:              {class: superseded},
	sarama.ErrFencedInstancedId:            {class: superseded, text: "another process has joined under the same identity; give each instance its own state directory, and never copy one"},
	sarama.ErrOutOfOrderSequenceNumber:     {class: superseded},
	sarama.ErrDuplicateSequenceNumber:      {class: superseded},
	sarama.ErrInvalidProducerEpoch:         {class: superseded, text: fencedText},
	sarama.ErrProducerFenced:               {class: superseded, text: fencedText},
	sarama.ErrInvalidTxnState:              {class: superseded, text: fencedText},
	sarama.ErrInvalidProducerIDMapping:     {class: superseded},
	sarama.ErrTransactionCoordinatorFenced: {class: superseded},
	sarama.ErrUnknownProducerID:            {class: superseded},
	sarama.ErrTransactionAbortable:         {class: superseded},

	sarama.ErrOffsetOutOfRange:                   {fatal, "the offset is outside the log; its records were deleted, or the topic was recreated", ErrOffsetOutOfRange},
	sarama.ErrInvalidMessage:                     {fatal, "the broker found a corrupt batch; check its log for disk or network faults", ErrCorrupt},
	sarama.ErrMessageSizeTooLarge:                {class: fatal, text: "a record is larger than the topic accepts; raise the topic's max.message.bytes, or write smaller records"},
	sarama.ErrMessageSetSizeTooLarge:             {class: fatal, text: "a batch is larger than a log segment; raise the topic's segment.bytes"},
	sarama.ErrInvalidTimestamp:                   {class: fatal, text: "a record's timestamp is too far from the broker's clock; check the clocks, or raise the topic's message.timestamp.before.max.ms or message.timestamp.after.max.ms"},
	sarama.ErrInvalidRecord:                      {class: fatal, text: "the broker rejected a record; if the topic is compacted, give every record a key"},
	sarama.ErrUnsupportedForMessageFormat:        {class: fatal, text: "the topic's record format predates transactions; raise its message.format.version"},
	sarama.ErrUnsupportedCompressionType:         {class: fatal, text: "the broker does not accept this compression; choose another"},
	sarama.ErrOffsetMetadataTooLarge:             {class: fatal, text: "an offset's metadata is too long; raise the brokers' offset.metadata.max.bytes"},
	sarama.ErrInvalidCommitOffsetSize:            {class: fatal, text: "the offsets do not fit in one batch; raise max.message.bytes of __consumer_offsets"},
	sarama.ErrInvalidTopic:                       {class: fatal, text: "the name is not allowed; use at most 249 letters, digits, dots, underscores and hyphens"},
	sarama.ErrInvalidPartitions:                  {class: fatal, text: "the partition count is not allowed; ask for at least one"},
	sarama.ErrInvalidReplicationFactor:           {class: fatal, text: "the replication factor cannot be met; lower it, or start more brokers"},
	sarama.ErrInvalidConfig:                      {class: fatal, text: "the broker rejected a topic setting; correct or remove it"},
	sarama.ErrPolicyViolation:                    {class: fatal, text: "the cluster's policy, or the topic's cleanup.policy, forbids this; ask the cluster's operator"},
	sarama.ErrTopicDeletionDisabled:              {class: fatal, text: "the cluster does not delete topics; set delete.topic.enable on the brokers"},
	sarama.ErrInconsistentGroupProtocol:          {class: fatal, text: "other consumers are using this group id; stop them, or choose another application id"},
	sarama.ErrInvalidSessionTimeout:              {class: fatal, text: "the session timeout is not allowed; choose one between the brokers' group.min.session.timeout.ms and group.max.session.timeout.ms"},
	sarama.ErrGroupMaxSizeReached:                {class: fatal, text: "the group is full; run fewer instances, or raise the brokers' group.max.size"},
	sarama.ErrInvalidTransactionTimeout:          {class: fatal, text: "the transaction timeout is not allowed; choose one no longer than the brokers' transaction.max.timeout.ms"},
	sarama.ErrTopicAuthorizationFailed:           {fatal, "not authorised; grant this client's principal Describe on the topic, which Read and Write include", ErrNotAuthorized},
	sarama.ErrGroupAuthorizationFailed:           {fatal, "not authorised; grant this client's principal Read on the group", ErrNotAuthorized},
	sarama.ErrTransactionalIDAuthorizationFailed: {fatal, "not authorised; grant this client's principal Write on the transactional id", ErrNotAuthorized},
	sarama.ErrClusterAuthorizationFailed:         {fatal, "not authorised; grant this client's principal an ACL for this operation on the cluster", ErrNotAuthorized},
	sarama.ErrUnsupportedVersion:                 {class: fatal, text: "the broker does not offer this request, or not in a version that kappa has"},
}

// refusal is an error code in a broker's answer.
type refusal struct {
	code    sarama.KError
	subject string
	// detail is the broker's own message, if it sent one.
	detail string
	// acl is what has to be granted, where the code alone does not say.
	acl string
	// passing says that the code is no more than busy for this request.
	passing bool
}

// Refusal turns the error code in an answer about subject, such as `group "g"`,
// into an error that matches the code under errors.Is. It is nil for success.
func Refusal(code sarama.KError, subject string) error {
	return explained(code, subject, nil)
}

func explained(code sarama.KError, subject string, detail *string) error {
	if code == sarama.ErrNoError {
		return nil
	}
	r := &refusal{code: code, subject: subject}
	if detail != nil {
		r.detail = *detail
	}
	return r
}

// Needing notes in a [Refusal] which operation its request needs on the topic, for
// the case that this is what was refused. It returns err.
func Needing(operation string, err error) error {
	if r, ok := errors.AsType[*refusal](err); ok && r.code == sarama.ErrTopicAuthorizationFailed {
		r.acl = operation + " on the topic"
	}
	return err
}

// Passing has a [Refusal] with the given code retried, whatever that means for other requests. It returns err.
func Passing(code sarama.KError, err error) error {
	if r, ok := errors.AsType[*refusal](err); ok && r.code == code {
		r.passing = true
	}
	return err
}

// Unsupported reports whether err is one of the ways in which clusters turn down
// transactions or idempotence as a whole. Some use an ACL for that.
func Unsupported(err error) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && slices.Contains([]sarama.KError{
		sarama.ErrUnsupportedVersion, sarama.ErrUnsupportedForMessageFormat, sarama.ErrInvalidRequest,
		sarama.ErrTransactionalIDAuthorizationFailed, sarama.ErrClusterAuthorizationFailed,
	}, r.code)
}

// unauthenticated returns an [ErrAuthentication] with its cause and remedy.
func unauthenticated(addr, format string, args ...any) error {
	return fmt.Errorf("%w with broker %s: %w", ErrAuthentication, addr, fmt.Errorf(format, args...))
}

func partitionRefusal(code sarama.KError, p wire.Partition) error {
	if code == sarama.ErrNoError {
		return nil
	}
	return Refusal(code, partitionSubject(p))
}

func topicSubject(name string) string { return fmt.Sprintf("topic %q", name) }

func partitionSubject(p wire.Partition) string {
	return fmt.Sprintf("topic %q partition %d", p.Topic, p.Index)
}

func (r *refusal) Error() string {
	text := meanings[r.code].text
	if text == "" {
		text = r.code.Error()
	}
	if r.acl != "" {
		text = "not authorised; grant this client's principal " + r.acl
	}
	if r.detail != "" {
		return fmt.Sprintf("%s: %s (Kafka error %d: %s)", r.subject, text, int16(r.code), r.detail)
	}
	return fmt.Sprintf("%s: %s (Kafka error %d)", r.subject, text, int16(r.code))
}

func (r *refusal) Is(target error) bool {
	return target == r.code || target == meanings[r.code].is
}

// linkError is a request that got no answer. It may still take effect.
type linkError struct {
	addr string
	err  error
}

func (e *linkError) Error() string { return fmt.Sprintf("broker %s: %v", e.addr, e.err) }

// codecError is a request that could not be encoded, or an answer that arrived
// and could not be decoded.
type codecError struct {
	addr string
	err  error
}

func (e *codecError) Error() string { return fmt.Sprintf("broker %s: %v", e.addr, e.err) }

// errOmitted stands for the part of an answer that should be there and is not.
var errOmitted = errors.New("the broker's answer leaves it out")

// Omitted is the retriable error for an answer that says nothing of p.
func Omitted(p wire.Partition) error {
	return fmt.Errorf("%s: %w", partitionSubject(p), errOmitted)
}

func classify(err error) class {
	if r, ok := errors.AsType[*refusal](err); ok {
		if r.passing {
			return busy
		}
		if m, ok := meanings[r.code]; ok {
			return m.class
		}
		return fatal
	}
	if _, ok := errors.AsType[*linkError](err); ok || errors.Is(err, errOmitted) || errors.Is(err, errStarting) || errors.Is(err, errOutdated) {
		return moved
	}
	return fatal
}

// Superseded reports whether err says that a producer's epoch or a member's
// generation is over, which starting afresh can cure.
func Superseded(err error) bool { return classify(err) == superseded }

// Fenced reports whether err says that a producer's epoch is over.
func Fenced(err error) bool {
	return errors.Is(err, sarama.ErrProducerFenced) || errors.Is(err, sarama.ErrInvalidProducerEpoch) || errors.Is(err, sarama.ErrInvalidProducerIDMapping)
}

// Worst returns whichever error decides the fate of a request that met both.
// Either may be nil.
func Worst(a, b error) error {
	if a == nil || b != nil && classify(b) > classify(a) {
		return b
	}
	return a
}
