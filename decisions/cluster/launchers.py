"""Tools that make pods one by one, and the labels by which their pods belong together."""

import re
from collections.abc import Mapping

# Each label's value names a workload of that kind. The first that a pod has counts.
_NAMING_LABELS = (
    ("workflows.argoproj.io/cron-workflow", "CronWorkflow"),
    ("workflows.argoproj.io/workflow-template", "WorkflowTemplate"),
    ("actions.github.com/scale-set-name", "AutoscalingRunnerSet"),
    ("runner-deployment-name", "RunnerDeployment"),
    ("tekton.dev/pipeline", "Pipeline"),
    ("jenkins/label", "JenkinsAgent"),
    ("sparkoperator.k8s.io/app-name", "SparkApplication"),
)
_GITLAB_POD = re.compile(r"(runner-[\w-]+?-project-\d+)-concurrent-\d+.*")
# A CronJob adds the scheduled time, in minutes since 1970. The range leaves out dates such as 20261102.
_SCHEDULED_JOB = re.compile(r"(.+)-(?:2[7-9]|3\d)\d{6}")
# Each run of these has a new name, as with Airflow's pods, Argo's Workflows and Tekton's TaskRuns.
_ONE_OFF = re.compile(r"Pod|Workflow|SparkApplication|JobSet|(?!CronJob|ScaledJob)\w*(Job|Run|Runner)")
_RECURRING = {"CronJob", "ScaledJob", "AirflowDAG", "GitLabRunner", *(kind for _, kind in _NAMING_LABELS)}


def is_one_off(kind: str) -> bool:
    return _ONE_OFF.fullmatch(kind) is not None


def is_recurring(kind: str) -> bool:
    """Whether a workload of this kind makes many runs under one name."""
    return kind in _RECURRING


def launcher_of(labels: Mapping[str, str], pod_name: str) -> tuple[str, str] | None:
    """The kind and name of the workload of a pod that no built-in controller made."""
    for key, kind in _NAMING_LABELS:
        if name := labels.get(key):
            return kind, name
    if "dag_id" in labels and "task_id" in labels:
        return "AirflowDAG", labels["dag_id"]
    if match := _GITLAB_POD.fullmatch(pod_name):
        return "GitLabRunner", match[1]
    return ("SparkApplication", labels["spark-app-name"]) if "spark-app-name" in labels else None


def cron_job_of(job: str) -> str | None:
    """By the Job's name, for a Job that was not read."""
    match = _SCHEDULED_JOB.fullmatch(job)
    return match[1] if match else None
