"""Harbor's `provider/model`, keys and addresses, in dsh's terms."""

from collections.abc import Callable
from typing import NamedTuple

from harbor.agents.agent_auth_resolution import ResolvedModelConnection

from ._arm import Arm


class Provider(NamedTuple):
    """One of dsh's adapters, and the variables that it reads."""

    adapter: str
    key: str
    address: str


def _provider(adapter: str, prefix: str | None = None) -> Provider:
    prefix = prefix or adapter.upper()
    return Provider(adapter, f"{prefix}_API_KEY", f"{prefix}_BASE_URL")


_SAME_NAMES = "anthropic deepseek gemini groq minimax mistral ollama openai openrouter together xai"
PROVIDERS = {
    **{name: _provider(name) for name in _SAME_NAMES.split()},
    "azure": _provider("azure", "AZURE_OPENAI"),
    "dashscope": _provider("qwen", "DASHSCOPE"),
    "hosted_vllm": _provider("vllm"),
    "llamacpp": Provider("llamacpp", "LLAMA_API_KEY", "LLAMACPP_BASE_URL"),
    "lm_studio": _provider("lmstudio"),
    "moonshot": _provider("kimi", "MOONSHOT"),
    "ollama_chat": _provider("ollama"),
    "openai-responses": _provider("openai-responses", "OPENAI"),
    "zai": _provider("glm", "ZAI"),
}
"""By Harbor's names."""
_BY_ADAPTER = {provider.adapter: provider for provider in PROVIDERS.values()}

Lookup = Callable[[str], str | None]


def flags(model_name: str | None, connection: ResolvedModelConnection) -> list[str]:
    """The flags that choose the model. Without a name, the arm chooses it."""
    if not model_name:
        return []
    adapter, model = _split(model_name, connection)
    return [f"--adapter={adapter}", f"--model={model}"] if adapter else [f"--model={model}"]


def variables(
    model_name: str | None, connection: ResolvedModelConnection, arm: Arm | None, lookup: Lookup
) -> dict[str, str]:
    """The keys and addresses of the model's provider, and of those that the arm names. No other is sent."""
    chosen = _BY_ADAPTER.get(_split(model_name or "", connection)[0])
    providers = [chosen] if chosen else []
    names = []
    for key, text in arm.values if arm else ():
        if key == "key_variable":
            names.append(text)
        elif (key in ("adapter", "fallback") or key.endswith("route")) and text in _BY_ADAPTER:
            providers.append(_BY_ADAPTER[text])
    for provider in providers:
        names += [provider.key, provider.address]
    found = {name: lookup(name) for name in names}

    # Harbor's choice wins: it knows its other spellings, `--api-key-name` and `--base-url`.
    if chosen and connection.api_key is not None:
        found[chosen.key] = connection.api_key
    if connection.user_supplied_base_url:
        if not chosen:
            raise ValueError(
                f"dsh knows no provider of `{model_name}`; put its address in a route of the arm"
            )
        found[chosen.address] = connection.user_supplied_base_url
    return {name: value for name, value in found.items() if value}


def _split(model_name: str, connection: ResolvedModelConnection) -> tuple[str, str]:
    """The adapter or route, which may be empty, and the model."""
    if connection.provider in PROVIDERS and connection.model_id:
        return PROVIDERS[connection.provider].adapter, connection.model_id
    # It may be dsh's own name for a provider, or a route of the arm.
    prefix, slash, model = model_name.partition("/")
    return (prefix, model) if slash else ("", model_name)


def env_file(values: dict[str, str]) -> str:
    """The variables as lines of a `.env`."""
    for name, value in values.items():
        if any(character in value.strip() for character in "'\r\n"):
            raise ValueError(f"the value of {name} has a quote or a line break in it")
    return "".join(f"{name}='{value.strip()}'\n" for name, value in values.items())
