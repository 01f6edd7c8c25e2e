"""The hooks of modules and optimizers. These functions are their methods."""

from __future__ import annotations

from typing import Any

from .primitives import known, may_require_grad


def _hooks(owner: Any, table: str) -> list[Any]:
    return list(known(getattr(owner, table, {}), {}).items())


class _Handle:
    def __init__(self, owner: Any, table: str, hook: Any, options: dict[str, Any]) -> None:
        self.owner, self.table = owner, table
        self.with_kwargs = known(options.get("with_kwargs"), False)
        hooks = _hooks(owner, table)
        hooks.insert(0 if known(options.get("prepend"), False) else len(hooks), (self, hook))
        setattr(owner, table, dict(hooks))

    def remove(self, *_: Any) -> None:
        getattr(self.owner, self.table).pop(self, None)

    def __enter__(self) -> _Handle:
        return self

    __exit__ = remove


def register_forward_pre_hook(module: Any, hook: Any, **options: Any) -> _Handle:
    return _Handle(module, "_forward_pre_hooks", hook, options)


def register_forward_hook(module: Any, hook: Any, **options: Any) -> _Handle:
    return _Handle(module, "_forward_hooks", hook, options)


def register_full_backward_hook(module: Any, hook: Any, **options: Any) -> _Handle:
    def receive(gradient: Any) -> None:
        hook(module, (gradient,), (gradient,))  # the output's gradient stands for the input's too

    def attach(module: Any, args: Any, output: Any) -> None:
        if may_require_grad(output):
            output.register_hook(receive)

    return register_forward_hook(module, attach)


register_backward_hook = register_full_backward_hook


def register_step_pre_hook(optimizer: Any, hook: Any) -> _Handle:
    return _Handle(optimizer, "_optimizer_step_pre_hooks", hook, {})


def register_step_post_hook(optimizer: Any, hook: Any) -> _Handle:
    return _Handle(optimizer, "_optimizer_step_post_hooks", hook, {})


def forward_with_hooks(module: Any, forward: Any, args: Any, kwargs: Any) -> Any:
    for handle, hook in _hooks(module, "_forward_pre_hooks"):
        result = hook(module, args, kwargs) if handle.with_kwargs else hook(module, args)
        if handle.with_kwargs:
            args, kwargs = known(result, None) or (args, kwargs)
        elif known(result is not None, False):
            args = result if known(isinstance(result, tuple), False) else (result,)
    output = forward(*args, **kwargs)
    for handle, hook in _hooks(module, "_forward_hooks"):
        given = (args, kwargs) if handle.with_kwargs else (args,)
        result = hook(module, *given, output)
        output = result if known(result is not None, False) else output
    return output


def step_with_hooks(optimizer: Any, step: Any) -> Any:
    for _, hook in _hooks(optimizer, "_optimizer_step_pre_hooks"):
        hook(optimizer, (optimizer,), {})
    loss = step()
    for _, hook in _hooks(optimizer, "_optimizer_step_post_hooks"):
        hook(optimizer, (optimizer,), {})
    return loss
