from a3c_against_ppo import Point, Run, table


def test_the_table_says_who_never_reached_a_cost() -> None:
    quick = Run("quick", [Point(1, 100, 0.9), Point(2, 200, 0.5), Point(4, 8000, 0.3)], 1)
    slow = Run("slow", [Point(3, 30, 0.6), Point(5, 50, 0.7)], 0.5)
    header, _, first, second = table([quick, slow], packer_cost=0.4).splitlines()
    assert "Time to 0.600 (all reach) | Time to 0.400 (packer)" in header
    assert first == "| quick | 2.0 s | 4.0 s | 0.300 | 2,000 | 1.00 |"
    assert second == "| slow | 3.0 s | not in 5 s | 0.600 | 10 | 0.50 |"
