import json

import pytest
import torch

from laughtorch.detector.serialization import from_config, to_config
from laughtorch.errors import InputError
from laughtorch.hmm.viterbi import Viterbi
from laughtorch.links import full_lengths
from laughtorch.timeline import Segment
from tests.signals import SUBUNITS, noise

HOP = 1600  # a tenth of a second


def labelled(*pairs):
    segments, at = [], 0
    for label, seconds in pairs:
        segments.append(Segment(at, at + seconds, label))
        at += seconds
    return segments


def saying(states, count=6):
    """Log-likelihoods under which each frame clearly belongs to one state."""
    return -8.0 * (1 - torch.eye(count))[states][None]


def test_transitions_come_from_mean_durations_and_follow_counts():
    decoder = Viterbi()
    first = labelled(("laughter", 1), ("speech", 5), ("laughter", 3), ("other", 1), ("speech", 5))
    decoder.fit_transitions([first, labelled(("silence", 10), ("speech", 5))], HOP)
    expected = [
        [1 - 1 / 20, 3 / 4 / 20, 1 / 4 / 20],
        [2 / 3 / 50, 1 - 1 / 50, 1 / 3 / 50],
        [1 / 3 / 100, 2 / 3 / 100, 1 - 1 / 100],
    ]
    torch.testing.assert_close(decoder.log_transitions.exp(), torch.tensor(expected))


@pytest.mark.parametrize("label", ["unsure", "other"])
def test_a_label_that_is_no_class_counts_for_nothing(label):
    plain, interrupted = Viterbi(), Viterbi()
    plain.fit_transitions([labelled(("silence", 10), ("laughter", 2), ("speech", 5))], HOP)
    pairs = [("silence", 4), (label, 9), ("silence", 6), ("laughter", 2), (label, 1), ("speech", 5)]
    interrupted.fit_transitions([labelled(*pairs), labelled((label, 3))], HOP)
    torch.testing.assert_close(interrupted.log_transitions, plain.log_transitions)


def test_a_class_of_several_states_lasts_about_its_mean_duration():
    decoder = Viterbi(topologies=SUBUNITS)
    decoder.fit_transitions([labelled(("laughter", 8), ("speech", 5))], HOP)
    inside = decoder.log_transitions.exp()[:4, :4].double()
    frames = torch.linalg.inv(torch.eye(4) - inside)[0].sum()
    assert frames.item() == pytest.approx(80, rel=0.05)


def test_paths_keep_to_the_topology(device):
    decoder = Viterbi(topologies=SUBUNITS).to(device)
    path = decoder(6 * noise(3, 2000, 6).to(device))
    taken = set(zip(path[:, :-1].flatten().tolist(), path[:, 1:].flatten().tolist(), strict=True))
    moves = {(0, 1), (1, 2), (2, 1), (2, 3), (2, 4), (2, 5), (3, 4), (3, 5), (4, 0), (5, 0)}
    assert taken == moves | {(4, 5), (5, 4)} | {(state, state) for state in range(6)}
    assert decoder.state_class.tolist() == [0, 0, 0, 0, 1, 2]
    assert decoder.states[3:5] == ["laughter.inhalation", "speech"]


def test_the_bonus_moves_the_path_and_no_score():
    emitted, lengths = noise(1, 500, 3), torch.tensor([500])
    plain, favouring = Viterbi(), Viterbi(bonus=0.3)
    assert torch.equal(favouring(emitted), plain(emitted + torch.tensor([0.3, 0, 0])))
    assert not torch.equal(favouring(emitted), plain(emitted))
    assert favouring.log_evidence(emitted, lengths) == plain.log_evidence(emitted, lengths)
    assert torch.equal(favouring.class_log_likelihood(emitted, lengths), emitted)


def test_the_penalty_is_for_changes_of_class_alone():
    emitted = saying([0, 1, 1, 2, 2] + [4] * 4 + [0] + [1, 2] * 20)
    assert 4 in Viterbi(topologies=SUBUNITS)(emitted)
    path = Viterbi(topologies=SUBUNITS, penalty=30)(emitted)[0].tolist()
    assert 4 not in path and path[-40:] == [1, 2] * 20


def test_a_class_is_credited_for_its_order_and_its_pace():
    decoder = Viterbi(topologies=SUBUNITS)

    def laughter(states):
        emitted = saying(states)
        return decoder.class_log_likelihood(emitted, full_lengths(emitted))[0, :, 0].mean().item()

    in_order = [0] * 4 + ([1] * 4 + [2] * 4) * 3 + [3] * 4
    assert laughter(in_order) > laughter(in_order[::-1]) + 0.25
    assert laughter(in_order) > laughter([1, 2] * 16) + 0.5


def test_states_that_all_agree_give_their_class_just_that_likelihood():
    emitted = noise(2, 60, 3)
    by_class = Viterbi(topologies=SUBUNITS).class_log_likelihood(
        emitted[..., [0, 0, 0, 0, 1, 2]], full_lengths(emitted)
    )
    torch.testing.assert_close(by_class, emitted)


def test_baum_welch_learns_the_pace_inside_a_class_and_leaves_the_rest():
    decoder = Viterbi(topologies=SUBUNITS)
    leaving = decoder.log_transitions[:, 4:].clone()
    emitted = saying([0] + ([1] * 10 + [2] * 2) * 100)
    lengths, history = full_lengths(emitted), []
    for _ in range(3):
        found = decoder.expectations(emitted, lengths)
        history.append(found.log_evidence.item())
        decoder.fit_counts(found.transitions.sum(dim=0))
    assert history == sorted(history)
    assert decoder.log_transitions.exp().diag()[1:3].tolist() == pytest.approx([0.9, 0.5], abs=0.01)
    torch.testing.assert_close(decoder.log_transitions[:, 4:], leaving)


def test_gradient_descent_on_the_mmi_loss_trains_the_transitions(device):
    decoder = Viterbi(topologies=SUBUNITS).to(device)
    emitted, lengths = noise(2, 80, 6).to(device), torch.tensor([80, 50], device=device)
    allowed = decoder.state_class == (torch.arange(80, device=device)[:, None] // 10 % 3)
    optimiser, losses = torch.optim.SGD(decoder.parameters(), 0.1), []
    for _ in range(4):
        held = decoder.log_evidence(emitted.masked_fill(~allowed, -torch.inf), lengths)
        loss = (decoder.log_evidence(emitted, lengths) - held).sum()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    assert losses == sorted(losses, reverse=True) and 0 < losses[-1] < losses[0]
    assert decoder.logits.isfinite().all() and decoder.log_transitions[0, 2] == -torch.inf


@pytest.mark.parametrize("topologies", [None, SUBUNITS])
@pytest.mark.parametrize(("lag", "size"), [(0, 7), (1, 1), (12, 1), (12, 5), (12, 200), (200, 9)])
def test_a_stream_decides_each_frame_from_the_frames_up_to_its_lag(topologies, lag, size, device):
    decoder = Viterbi(topologies=topologies, bonus=0.2).to(device)
    emitted = 3 * noise(2, 60, len(decoder.states)).to(device)
    decided, carry = [], None
    for block in emitted.split(size, dim=1):
        found, carry = decoder.step(block, carry, False, lag)
        decided += [found] if found else []
        assert carry.pointers.shape[1] <= lag
    found, _ = decoder.step(None, carry, True, lag)
    decided += [found] if found else []
    states, by_class = (torch.cat(parts, dim=1) for parts in zip(*decided, strict=True))
    for channel in range(2):
        seen = (torch.arange(60, device=device) + 1 + lag).clamp(max=60)
        expected = decoder(emitted[channel].expand(60, -1, -1), seen).diag()
        assert states[channel].tolist() == expected.tolist()
    whole = decoder.class_log_likelihood(emitted, full_lengths(emitted))
    torch.testing.assert_close(by_class, whole)


def test_a_decoder_is_rebuilt_from_json_and_its_weights():
    decoder = Viterbi(topologies=SUBUNITS)
    decoder.bonus = 0.7
    decoder.fit_transitions([labelled(("laughter", 1), ("speech", 5))], HOP)
    twin = from_config(json.loads(json.dumps(to_config(decoder))), decoder.state_dict())
    assert twin.bonus == 0.7 and torch.equal(twin.log_transitions, decoder.log_transitions)


@pytest.mark.parametrize(
    ("topologies", "cause"),
    [
        ({"giggle": {"states": ["a"]}}, "not one of the classes"),
        ({"speech": {"states": ["a", "a"]}}, "different names"),
        ({"speech": {"states": 3}}, "list of different names"),
        ({"speech": ["a", "b"]}, "must have states"),
        ({"speech": {"states": ["a"], "exit": ["a"]}}, "'exit' is none of"),
        ({"speech": {"states": ["a"], "arcs": {"a": ["b"]}}}, "'b' is not one of its states"),
        ({"speech": {"states": ["a", "b"], "arcs": [["a", "b"]]}}, "arcs must give"),
        ({"speech": {"states": ["a", "b"], "arcs": {}, "entries": ["a"]}}, "'b' is on no path"),
        ({"speech": {"states": list(map(str, range(99)))}}, "limit of 64"),
    ],
)
def test_a_faulty_topology_is_refused_with_its_cause(topologies, cause):
    with pytest.raises(InputError, match=cause):
        Viterbi(topologies=topologies)
