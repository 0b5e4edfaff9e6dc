"""Pathways that a hospital has saved."""
