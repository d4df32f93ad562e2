"""What is wrong with a NodePool or with its NodeClaims, whichever pod waits for them."""

from datetime import timedelta
from functools import cached_property

from msgspec.structs import replace

from decisions.cluster.karpenter import NodeClaim, NodePool
from decisions.cluster.times import BEGINNING
from decisions.cluster.wire import Condition
from decisions.diagnosis.causes.cloud_access_denied import LaunchDenied
from decisions.diagnosis.causes.cloud_error import LaunchFailed
from decisions.diagnosis.causes.node_pool_invalid import NodePoolInvalid
from decisions.diagnosis.causes.nodes_not_joining import ClaimsNotRegistering
from decisions.diagnosis.causes.shared.group_fault import CloudFailure
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.context.karpenter_context import KarpenterContext, quoted
from decisions.diagnosis.detect.karpenter.conditions import (
    NEARLY_TIMED_OUT,
    TIME_TO_LAUNCH,
    class_not_ready,
    first_failing,
    invalid_pool,
    late_to_initialize,
    not_launched,
    not_registered,
)
from decisions.diagnosis.detect.karpenter.launch_errors import launch_failure
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.verdict import Evidence
from decisions.diagnosis.words import shortened
from decisions.karpenter.messages import KarpenterMessage
from decisions.karpenter.requirements import RequirementSet, requirement_set

_LAUNCH_ERRORS = ("InsufficientCapacityError", "failed launching nodeclaim", "Reconciler error")
_ERROR_HOLDS = timedelta(minutes=10)
_NO_TYPES_HOLDS = timedelta(minutes=5)


class Faults:
    def __init__(self, context: KarpenterContext) -> None:
        self._context, self._is_older = context, context.shared.is_older
        self.claims = [one for one in context.cluster.node_claims.values() if not one.metadata.deletion_timestamp]
        self.of_pool = {name: fault for name, pool in context.pools.items() if (fault := self._pool_fault(pool))}
        """Why Karpenter skips it."""
        self.not_joining = {name: found for name, pool in context.pools.items() if (found := self._timed_out(pool))}
        self.of_claim = {claim.name: fault for claim in self.claims if (fault := self._claim_fault(claim))}

    @cached_property
    def unlaunched(self) -> list[NodeClaim]:
        """Those that halt every NodePool."""
        return [claim for claim in self.claims if not claim.status.provider_id and claim.name in self.of_claim]

    @cached_property
    def refused_launches(self) -> dict[str, CloudFailure]:
        """By NodePool: the latest launch that failed, of a NodeClaim that is gone."""
        found = {}
        for claim in sorted(self._context.cluster.gone_claims.values(), key=lambda one: one.last_change or BEGINNING):
            is_recent = claim.pool in self._context.pools and not self._is_older(claim.last_change, _ERROR_HOLDS)
            if (
                is_recent
                and not claim.status.provider_id
                and isinstance(own := self._not_launched(claim), CloudFailure)
            ):
                # No fix may name a NodeClaim that is gone.
                unnamed = replace(own, claim=None) if isinstance(own, LaunchDenied | LaunchFailed) else own
                found[claim.pool] = replace(unnamed, at=claim.last_change)
        for said in self._context.karpenter.with_reason(*_LAUNCH_ERRORS[:2]):
            pool = said.pool or self._context.pool_of(said.claim)
            if pool in self._context.pools and not self._is_older(said.at, _ERROR_HOLDS):
                # This only follows from an earlier failure, which has the reason.
                if pool in found and "were unavailable during launch" in said.text:
                    continue
                failure = launch_failure(said.text)
                certainty = Certainty.LIKELY if failure.suspects else Certainty.CONFIRMED
                found[pool] = replace(failure, subject=pool, certainty=certainty, evidence=quoted([said]), at=said.at)
        return found

    def findings(self) -> list[Detection]:
        """A lack of capacity is left out while Karpenter has other offerings to fall back on."""
        launches = [
            fault
            for pool, fault in self.refused_launches.items()
            if self._has_no_types(pool) or (fault.cause is not Cause.CLOUD_CAPACITY and not self._launched_since(fault))
        ]
        found = [*launches, *self.of_pool.values(), *self.not_joining.values(), *self.of_claim.values()]
        return list({(one.cause, one.subject): one for one in found}.values())

    def _launched_since(self, fault: CloudFailure) -> bool:
        created = (
            c.metadata.creation_timestamp for c in self.claims if c.pool == fault.subject and c.status.provider_id
        )
        return any(at and fault.at and at > fault.at for at in created)

    def _has_no_types(self, pool: str) -> list[KarpenterMessage]:
        said = self._context.karpenter.about(pool, "NoCompatibleInstanceTypes")
        return [one for one in said if not self._is_older(one.at, _NO_TYPES_HOLDS)]

    def _pool_fault(self, pool: NodePool) -> Detection | None:
        if not pool.grows_for_pods:
            return None
        validation = pool.status.condition("ValidationSucceeded")
        if validation and (invalid := invalid_pool(validation)):
            evidence = _condition("NodePool", pool.name, validation)
            return replace(invalid, subject=pool.name, certainty=Certainty.CONFIRMED, evidence=evidence)
        if not pool.is_usable:
            return self._class_fault(pool)
        catalogue, said = self._context.catalogue_of(pool), self._has_no_types(pool.name)
        own = requirement_set(pool.spec.template.spec.requirements)
        if not catalogue.is_whole or catalogue.offered(own):
            return None
        keys = [key for key in own if not catalogue.matching(key, own[key])] or [
            key for key in own if catalogue.offered(RequirementSet(item for item in own.items() if item[0] != key))
        ]
        certainty = Certainty.CONFIRMED if said else Certainty.LIKELY
        return NodePoolInvalid(subject=pool.name, certainty=certainty, keys=tuple(keys), evidence=quoted(said[-1:]))

    def _class_fault(self, pool: NodePool) -> Detection:
        reference, node_class = pool.spec.template.spec.node_class_ref, self._context.class_of(pool)
        own = pool.status.condition("NodeClassReady") or pool.status.condition("Ready") or Condition()
        conditions = node_class.status.conditions if node_class else ()
        failing = first_failing(one for one in conditions if one.type != "Ready")
        # A class that is being deleted may also fail a condition, which no longer matters.
        is_deleting = own.reason == "NodeClassTerminating"
        found = class_not_ready(failing if failing and not is_deleting else own, reference.kind, reference.name)
        is_sure = own.status == "False" or isinstance(found, CloudFailure)
        evidence = _condition("NodePool", pool.name, own) + _condition(reference.kind, reference.name, failing)
        certainty = Certainty.CONFIRMED if is_sure else Certainty.LIKELY
        return replace(found, subject=pool.name, certainty=certainty, evidence=evidence)

    def _timed_out(self, pool: NodePool) -> ClaimsNotRegistering | None:
        """Earlier NodeClaims never registered, and none has registered since."""
        karpenter, health = self._context.karpenter, pool.status.condition("NodeRegistrationHealthy")
        at, evidence = None, _condition("NodePool", pool.name, health)
        if health and health.status == "False" and health.reason == "RegistrationFailed":
            at = health.last_transition_time or BEGINNING
        for said in karpenter.with_reason("deleted nodeclaim") if at is None else ():
            life = {one.reason: one.at for one in karpenter.about(said.claim) if one.source == "log"}
            launch = life.get("launched nodeclaim")
            is_own = self._context.pool_of(said.claim) == pool.name and "registered nodeclaim" not in life
            if is_own and launch and said.at and timedelta() < said.at - launch - NEARLY_TIMED_OUT < TIME_TO_LAUNCH:
                at, evidence = said.at, quoted([said])
        own = [claim for claim in self.claims if claim.pool == pool.name]
        joined = (claim.metadata.creation_timestamp for claim in own if claim.status.is_true("Registered"))
        if at is None or any(created and created > at for created in joined):
            return None
        if all(claim.status.is_true("Registered") for claim in own) and self._is_older(at, _ERROR_HOLDS):
            return None
        return ClaimsNotRegistering(subject=pool.name, evidence=evidence, has_timed_out=True)

    def _claim_fault(self, claim: NodeClaim) -> Detection | None:
        status = claim.status
        if status.is_true("Initialized"):
            return None
        if not status.provider_id:
            return self._not_launched(claim)
        return self._not_initialized(claim) if status.is_true("Registered") else self._not_registered(claim)

    def _age(self, claim: NodeClaim) -> timedelta:
        return self._context.shared.age(claim.metadata.creation_timestamp) or timedelta()

    def _not_launched(self, claim: NodeClaim) -> Detection | None:
        condition = claim.status.condition("Launched") or Condition()
        logged = [said for said in self._context.karpenter.about(claim.name, *_LAUNCH_ERRORS) if said.text][-1:]
        found = not_launched(condition, claim.name, self._age(claim), logged[0].text if logged else "")
        if not isinstance(found, CloudFailure):
            return found
        evidence = _condition("NodeClaim", claim.name, condition) + quoted(logged)
        return replace(found, subject=claim.pool, certainty=Certainty.CONFIRMED, evidence=evidence)

    def _not_registered(self, claim: NodeClaim) -> Detection | None:
        earlier = self.not_joining.get(claim.pool)
        found = not_registered(claim.name, self._age(claim), has_timed_out=earlier is not None)
        evidence = _condition("NodeClaim", claim.name, claim.status.condition("Registered"))
        return found and replace(
            found,
            subject=claim.pool,
            evidence=(earlier.evidence if earlier else ()) + evidence,
            instances=(claim.status.provider_id.rpartition("/")[2],),
        )

    def _not_initialized(self, claim: NodeClaim) -> Detection | None:
        found, condition = late_to_initialize(claim, self._context), claim.status.condition("Initialized")
        return found and replace(found, evidence=_condition("NodeClaim", claim.name, condition))


def _condition(kind: str, name: str, condition: Condition | None) -> tuple[Evidence, ...]:
    if not (condition and condition.type):
        return ()
    text = shortened(f"{kind} {name}: {condition.type}={condition.status}, {condition.reason_and_message}")
    return (Evidence(source="cluster", text=text, at=condition.last_transition_time),)
