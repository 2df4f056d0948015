"""dsh as an agent for Harbor. This module alone needs the `harbor` package, and so Python 3.12.

harbor run --agent dsh.harbor:Dsh --model anthropic/claude-sonnet-5-5 --ak arm=reflect.toml ...
"""

from ._agent import Dsh, DshOptions

__all__ = ["Dsh", "DshOptions"]
