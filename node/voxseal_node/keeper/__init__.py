"""The keeper: holds one fragment of each enrollment, answers checks, and logs every one."""
