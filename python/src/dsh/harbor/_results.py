"""What Harbor is told of a run, from its trajectory in ATIF."""

import base64
import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harbor.agents.installed import base as errors
from harbor.models.agent.context import AgentContext, ModelUsage

Trajectory = dict[str, Any]

_BY_KIND = {"overflow": errors.ContextWindowExceededError, "spent": errors.ApiUsageLimitError}
_BY_STATUS = {
    401: errors.AgentAuthenticationError,
    403: errors.AgentAuthenticationError,
    404: errors.ModelNotFoundError,
    429: errors.ApiRateLimitError,
    500: errors.ApiInternalServerError,
    502: errors.ApiOverloadedError,
    503: errors.ApiOverloadedError,
    504: errors.ApiOverloadedError,
    529: errors.ApiOverloadedError,
}


def save(trajectory: Trajectory, logs: Path) -> None:
    """Writes `trajectory.json`. Its images become files beside it, as those of Harbor's own agents are."""
    for source in _image_sources(trajectory):
        image = base64.b64decode(source["path"].partition(",")[2])
        extension = source["media_type"].removeprefix("image/")
        source["path"] = f"images/{hashlib.sha256(image).hexdigest()[:16]}.{extension}"
        (logs / "images").mkdir(exist_ok=True)
        (logs / source["path"]).write_bytes(image)
    (logs / "trajectory.json").write_text(json.dumps(trajectory, indent=2), encoding="utf-8")


def fill(context: AgentContext, trajectory: Trajectory) -> None:
    """Sets the tokens and the cost. What is unknown stays None."""
    metrics = trajectory["final_metrics"]
    context.n_input_tokens = metrics.get("total_prompt_tokens")
    context.n_cache_tokens = metrics.get("total_cached_tokens")
    context.n_output_tokens = metrics.get("total_completion_tokens")
    context.cost_usd = metrics.get("total_cost_usd")
    facts = dict(metrics["extra"])
    context.model_usage = {
        model: ModelUsage(
            n_input_tokens=spent["usage"]["input"],
            n_cache_tokens=spent["usage"]["cache_read"],
            n_output_tokens=spent["usage"]["output"],
            cost_usd=spent["cost_usd"],
        )
        for model, spent in facts.pop("models").items()
    }
    context.metadata = {"session": trajectory["session_id"], **last_turn(trajectory), **facts}


def last_turn(trajectory: Trajectory) -> dict[str, Any]:
    """Its `outcome`, and maybe a `reason` and the provider's `error`. Empty if there was no turn."""
    turns = trajectory.get("extra", {}).get("turns")
    return dict(turns[-1]) if turns else {}


def provider_failure(trajectory: Trajectory) -> Exception | None:
    """Harbor's exception for the request that failed the turn, here or in a branch."""
    for each in _with_nested(trajectory):
        turn = last_turn(each)
        error = turn.get("error")
        if turn.get("outcome") != "failed" or not error:
            continue
        kind = _BY_KIND.get(error["kind"]) or _BY_STATUS.get(error.get("status"))
        if kind is None and error["kind"] == "transient" and "status" not in error:
            kind = errors.NetworkConnectionError
        return (kind or errors.UnknownApiError)(turn.get("reason") or error["message"])
    return None


def _with_nested(trajectory: Trajectory) -> Iterator[Trajectory]:
    yield trajectory
    for nested in trajectory.get("subagent_trajectories", []):
        yield from _with_nested(nested)


def _image_sources(trajectory: Trajectory) -> Iterator[dict[str, str]]:
    for each in _with_nested(trajectory):
        for step in each["steps"]:
            results = step.get("observation", {}).get("results", [])
            for content in [step["message"], *(result.get("content") for result in results)]:
                if isinstance(content, list):
                    yield from (part["source"] for part in content if part["type"] == "image")
