
def detached(value):
    return (
        value.detach() if hasattr(value, "detach")
        else value._make(map(detached, value)) if hasattr(value, "_make")
        else type(value)(map(detached, value)) if isinstance(value, (tuple, list))
        else value | {key: detached(value[key]) for key in value} if isinstance(value, dict)
        else value
    )
memory = forecaster.blank_memory()
for window, future in windows:
    solver.zero_grad()
    guess, memory = forecaster(window, memory)
    error = F.mse_loss(guess, future)
    error.backward()
    solver.step()
    memory = detached(memory)
    print(error.item())
