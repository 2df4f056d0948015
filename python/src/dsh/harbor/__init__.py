"""dsh as an agent for Harbor. This module alone needs the `harbor` package, and so Python 3.12.

harbor run --agent dsh.harbor:Dsh --model anthropic/claude-sonnet-5-5 --ak arm=reflect.toml ...

`--model` has Harbor's or dsh's name for a provider, or a route of the arm, and beats the arm's choice.
`--base-url`, `--api-key-name` and `--ak reasoning_effort=` are as for Harbor's own agents. An arm's absolute
paths are the container's. A plugin of the arm that does not start fails the trial.

The trial's `agent/` folder gets `trajectory.json`, `session.jsonl`, `answer.txt` and `progress.txt`, also
after a time-out. If a request was cut off, the cost is unknown, and `metadata.priced_usd` has the known part.

A turn that is done, or reaches a limit of the arm, is no error. A provider's failure is one that gives no
valid reward, such as `ApiRateLimitError`, but a full context window counts against the agent. A turn that
cannot start is a `ModelNotFoundError`, and any other failure a `NonZeroAgentExitCodeError`. Harbor cannot
resume this agent.
"""

from ._agent import Dsh, DshOptions

__all__ = ["Dsh", "DshOptions"]
