"""From a result folder to its summary, leaderboard, plots and page."""
