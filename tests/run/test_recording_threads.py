"""For a GPU, torch runs a backward on a thread of its own. Here a module arranges that."""

from gradmend.live.routes import read_history

DEVICE = """
    from concurrent.futures import ThreadPoolExecutor
    import torch

    class Engine:
        real = torch.autograd.Variable._execution_engine
        thread = ThreadPoolExecutor(1, "device")
        is_checkpoint_valid = real.is_checkpoint_valid

        def run_backward(self, *args, **kwargs):
            if torch._C._current_graph_task_id() != -1:  # a nested one stays on that thread
                return self.real.run_backward(*args, **kwargs)
            return self.thread.submit(self.real.run_backward, *args, **kwargs).result()

    torch.autograd.Variable._execution_engine = Engine()
"""

CODE_INSIDE_A_BACKWARD = """
    import threading
    import torch
    import device
    from torch.utils.checkpoint import checkpoint

    class Cube(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x**3

        @staticmethod
        def backward(ctx, grad):
            with torch.enable_grad():
                x = ctx.saved_tensors[0].detach().requires_grad_()
                return torch.autograd.grad(x**3, x, grad)

    def block(x):
        return net(x).tanh()

    net, total = torch.nn.Linear(3, 3), 0
    optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
    while True:
        hidden = checkpoint(block, torch.randn(2, 3), use_reentrant=False)
        hidden.register_hook(lambda grad: print(threading.current_thread().name))
        loss = Cube.apply(checkpoint(block, hidden, use_reentrant=True)).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss
"""


def recording_of(watched):
    (recording,) = watched.program.run(watched.project).recordings
    assert recording["failures"] == []
    return recording


def test_what_runs_inside_a_backward_on_another_thread_is_part_of_it(watch):
    watched = watch({"main.py": CODE_INSIDE_A_BACKWARD, "device.py": DEVICE}, steps=6)
    recording = recording_of(watched)
    assert watched.output.split() == ["device_0"] * 6
    assert (recording["steps"], recording["ending"]) == (6, "steps")
    history = read_history(recording)
    assert [backward.trouble for backward in history.backwards] == [""] * 6
    assert [list(step.fed.values()) for step in history.steps] == [[[k], [k]] for k in range(6)]
    assert sum(row[3] == "TanhBackward0" for row in recording["rows"]) == 6  # none recomputed
    assert watched.summary() == {("loss-total", "total += loss")}


def test_steps_in_hooks_count_once_a_backward(watch):
    main = """
    import torch
    import device

    net = torch.nn.Linear(3, 1)
    optimizers = {weight: torch.optim.SGD([weight], lr=0.1) for weight in net.parameters()}
    for weight, optimizer in optimizers.items():
        weight.register_hook(lambda grad, optimizer=optimizer: optimizer.step())
    for step in range(10):
        net(torch.randn(4, 3)).sum().backward()
        print(step)
    """
    watched = watch({"main.py": main, "device.py": DEVICE}, steps=4)
    recording = recording_of(watched)
    assert (recording["steps"], recording["ending"]) == (4, "steps")
    assert watched.output.split() == ["0", "1", "2"]


def test_a_thread_is_recorded_while_another_is_in_its_backward(watch):
    main = """
    import sys
    from concurrent.futures import ThreadPoolExecutor
    import torch

    sys.setswitchinterval(1e-6)
    pool = ThreadPoolExecutor(4)
    slow, quick = torch.nn.Linear(3, 3), torch.nn.Linear(3, 3)

    def replica(x):
        for _ in range(50):
            x = slow(x).tanh()
        return x.sum()

    def train_quick():
        for _ in range(2):
            quick(torch.ones(3)).sum().backward()
            with torch.no_grad():
                quick.bias -= quick.bias.grad
            quick.zero_grad(set_to_none=False)

    for _ in range(3):
        loss = sum(pool.map(replica, torch.randn(4, 3)))
        loss.register_hook(lambda grad: pool.submit(train_quick).result())
        loss.backward()
    """
    recording = recording_of(watch({"main.py": main}))
    assert (recording["steps"], recording["ending"]) == (0, "exit")
    history = read_history(recording)
    routes = [[every for every, _ in one.routes.values()] for one in history.backwards]
    assert routes == [[200, 200], [1, 1], [1, 1]] * 3
    assert [list(step.fed.values()) for step in history.steps] == [
        [[index]] for index in (1, 2, 4, 5, 7, 8)
    ]
