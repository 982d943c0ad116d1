"""RAG4DyG (Wu, Fang and Liao) and its backbone SimpleDyG. docs/rag4dyg.md maps the paper to this code."""
