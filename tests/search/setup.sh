# The tree that every case starts from.
mkdir -p src/deep docs .hidden empty
printf 'one\ntwo\nthree\nfour\nfive\nsix\nseven\n' > n
printf 'foo bar\nFoo_bar\n\nfoobar foo\n  baz (x) 42\nthe the end' > w
printf 'café\nÉCOLE école\n数据 ok\n' > u
printf 'ok foo\nbad \377 foo\nlast foo\n' > latin
printf 'foo\0bar\nfoo\n' > bin
printf 'foo\r\nbar\r\n' > crlf
printf 'fn main() {\n\tfoo(1, 2); // TODO\n}\n' > src/main.rs
printf 'def foo():\n    pass  # TODO\n' > src/deep/a.py
printf 'TODO foo\n' > 'docs/my notes.md'
printf 'foo\n' > .hidden/h
: > src/none
chmod 755 src/main.rs
ln -s n link
ln -s deep src/shortcut
