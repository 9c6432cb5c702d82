mkdir -p d/e empty
printf 'one\ntwo\n\n\nthree 3\n\tfour\r\nfive' > a
printf 'b 10\na 9\nB 9\na 9\nc -1.5\n d 2K\n' > b
printf 'name,age,city\nann,31,Oslo\nbob,9,Rome\ncy,120,Oslo\nnone\n' > csv
printf 'café 数据\n\001\377 x\302\240y\n' > utf
printf 'x\n' > d/f
printf 'yy\n' > d/e/g.txt
: > .hidden
seq 20000 > big
chmod 755 d/f
ln -s a link
ln -s d dlink
ln -s nowhere broken
touch -h -d '2020-01-02 03:04:05 UTC' a b csv utf big .hidden link dlink broken d/f d/e/g.txt d/e d empty .
