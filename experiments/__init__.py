"""Reproductions of the papers, and benchmarks. They use only the public API.

All but the benchmarks are installed as `bqcp.experiments`, and run by ``bqcp reproduce``.
"""
