"""Engines that drive an agent program: the user's own, with their own login."""
