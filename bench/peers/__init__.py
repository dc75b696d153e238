"""The bundled families in plain PyTorch, under the tensor names that graft uses."""
