config:
  calls: [[warn, /data, careful], [error, "", wrong], [warn-all, all careful], [error-all, all wrong], [print, printed]]
