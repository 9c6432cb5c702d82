{"type":"start","v":1,"run":"20270102-135654-193005-684a","workspace":"/tmp/sample/ws"}
{"type":"before","path":"gone.txt","shape":"absent"}
{"type":"after","path":"gone.txt","shape":{"file":{"mode":420,"size":7,"identity":"c9286ce64890f0af80a419eb30f1002a502690109cf50eb71e0a62d26baa0804"}}}
