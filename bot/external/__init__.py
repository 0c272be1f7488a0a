"""Approvals that an API caller asks for, with no agent behind them."""
