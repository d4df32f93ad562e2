"""What to do when the cloud refuses the autoscaler, whether at its start or at a resize."""

import json
import shlex

from decisions.diagnosis.detect.group_faults.commands import Commands
from decisions.diagnosis.detect.group_faults.errors import refused_action, refused_role
from decisions.diagnosis.verdict import Fix


def access_fixes(error: str, commands: Commands) -> tuple[Fix, ...]:
    action = refused_action(error)
    if commands.cloud == "aws":
        return _aws_fixes(error, action, commands)
    identity = {"gce": "service account", "azure": "managed identity or service principal"}.get(commands.cloud or "")
    summary = f"Give the autoscaler's {identity or 'cloud identity'} {action or 'the permission that the error names'}"
    return (
        Fix(summary=f"{summary}, and check that it still exists and its credentials have not expired.", when="now"),
    )


def _aws_fixes(error: str, action: str | None, commands: Commands) -> tuple[Fix, ...]:
    if "WebIdentity" in error:
        summary = (
            "Make the role's trust policy allow sts:AssumeRoleWithWebIdentity from this cluster's OIDC provider, with "
            "the autoscaler's exact namespace and service account as its subject."
        )
        query = r"custom-columns=NAME:.metadata.name,ROLE:.metadata.annotations.eks\.amazonaws\.com/role-arn"
        return (
            Fix(summary=summary, when="now"),
            Fix(
                summary="See which role its service account names.",
                when="check",
                command=commands.kubectl("get", "serviceaccounts", "-o", query),
            ),
            Fix(
                summary="Read that role's trust policy.",
                when="check",
                command="aws iam get-role --role-name ROLE --query Role.AssumeRolePolicyDocument",
            ),
        )
    if action is None:
        summary = (
            "Give the autoscaler valid credentials for a role with its IAM policy, through EKS Pod Identity or its "
            "service account's eks.amazonaws.com/role-arn annotation, and restart it."
        )
        return (Fix(summary=summary, when="now", command=commands.restart()),)
    role = refused_role(error)
    policy = {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": action, "Resource": "*"}]}
    name = f"cluster-autoscaler-{action.rpartition(':')[2]}"
    words = ("--role-name", role or "ROLE", "--policy-name", name, "--policy-document", json.dumps(policy))
    return (
        Fix(
            summary=f"Allow {action} for {f'the role {role}' if role else 'its role'}. This allows it on any resource.",
            when="now",
            command=shlex.join(("aws", "iam", "put-role-policy", *words)),
        ),
        Fix(
            summary=f"Add {action} to the policy that you manage for it. If the policy has it under a condition on "
            "tags, give the group those tags; an explicit deny must be lifted where it is set."
        ),
    )
