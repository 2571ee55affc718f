import pytest

import gamedsl
from gamedsl import ModelError


def test_a_pomdp_policy_acts_on_what_it_observed(tmp_path):
    gamedsl.plan(gamedsl.load("std.tiger").Tiger).policy.save(tmp_path / "tiger.zip")
    policy, played = gamedsl.Policy.load(tmp_path / "tiger.zip"), []
    for observation in ("left", "right", "left", {"growl": "left"}, None):
        played.append(policy.act())
        policy.observe(observation)
    assert played == ["listen"] * 4 + ["open(right)"]
    with pytest.raises(ModelError, match="call `act` first"):
        policy.observe("left")
    policy.act()
    with pytest.raises(ModelError, match="nothing that the player perceives"):
        policy.observe("up")


def test_a_state_policy_follows_the_state_and_the_time():
    lake = gamedsl.load("std.lake").Lake
    policy = gamedsl.plan(lake).policy
    assert policy.act() == "(0, -1)"
    policy.observe((4, 3))
    assert policy.act() == policy.act(at=(4, 3)) == "(1, 0)"
    assert policy.act((2, 2)) is None
    with pytest.raises(ModelError, match="never reaches"):
        policy.act((9, 9))


def test_each_player_of_a_game_is_stepped_apart():
    policy = gamedsl.nash(gamedsl.load("std.tictactoe").TicTacToe).policy
    board = ["X", "X", "blank", "blank", "O", "blank", "blank", "blank", "blank"]
    assert policy["O"].act(board=board, turn="O") == "(1, 3)"
    assert policy["X"].act(board=board) is None
    with pytest.raises(ModelError, match="plays for X, O"):
        policy.act()


def test_a_searching_policy_steps_too():
    policy = gamedsl.plan(gamedsl.load("std.tiger").Tiger, method="pomcp", simulations=3000, depth=5, seed=1).policy
    policy.reset(seed=1)
    for _ in range(6):
        if policy.act() != "listen":
            break
        policy.observe("left")
    assert policy.act() == "open(right)"
    assert not policy.storable
