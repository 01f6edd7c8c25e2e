import torch


def fresh_scales(layers, dtype):
    return [torch.ones(2).to(dtype).requires_grad_() for _ in range(layers)]


def ternarise(weight, scale):
    cut = 0.3 * weight.abs().max()
    return scale[0] * (weight > cut) - scale[1] * (weight < -cut)
