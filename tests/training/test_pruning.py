import pytest
import torch
from timm.models._efficientnet_blocks import InvertedResidual

from lunglens.training.networks.mapper import build
from lunglens.training.precision import quick_gradients
from lunglens.training.pruning import prune
from lunglens.training.recipe import TrainingError
from lunglens.training.targets import Task


def network_of(backbone):
    torch.manual_seed(0)
    network = build(Task(("pneumonia",)), 64, backbone, pretrained=False, width=8)
    for _ in range(30):
        network({"image": torch.rand(8, 1, 64, 64)})
    return network.eval()


@torch.no_grad()
def test_channels_that_repeat_others_are_dropped_at_no_cost():
    network = network_of("mobilenetv3_small_100")
    for block in network.modules():
        if isinstance(block, InvertedResidual):
            layers = [block.conv_pw, block.bn1, block.conv_dw, block.bn2, getattr(block.se, "conv_expand", block.se)]
            for values in (value for layer in layers for value in layer.state_dict().values() if value.ndim):
                values.copy_(values[torch.arange(len(values)) % (len(values) // 3)])
    fresh = {"image": torch.rand(4, 1, 64, 64)}
    before, size = network(fresh)["embedding"], sum(map(torch.numel, network.parameters()))
    prune(network, 0.5, [{"image": torch.rand(256, 1, 64, 64)}])
    assert sum(map(torch.numel, network.parameters())) < 0.6 * size
    assert (network(fresh)["embedding"] - before).norm() < 0.02 * before.norm()


def test_another_kind_of_backbone_is_refused():
    with pytest.raises(TrainingError, match="inverted residual"):
        prune(network_of("test_resnet"), 0.5, [])


def test_quick_gradients_leave_the_results_and_the_network_as_they_were():
    network, batch = network_of("test_efficientnet"), {"image": torch.rand(2, 1, 64, 64)}
    before = network(batch)["maps"]
    with quick_gradients(network):
        assert torch.equal(network(batch)["maps"], before)
    assert not any("forward" in vars(layer) for layer in network.modules())
