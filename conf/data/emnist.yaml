# NIST's handwritten letters and digits. Downloaded once, or read from data.path.
name: emnist
split: balanced  # balanced, byclass, bymerge, digits, letters or mnist
cleanup: digits
