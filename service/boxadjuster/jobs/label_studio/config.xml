<View>
  <Image name="image" value="$ocr" zoom="true" zoomControl="true" maxWidth="100%"/>
  <Labels name="label" toName="image">
    <Label value="Text" background="#19a957"/>
    <Label value="Check" background="#ff3d00" hint="Kept, but doubtful"/>
    <Label value="Ignore" background="#8a5cf6" hint="Text that cannot be read: nothing is learnt here"/>
  </Labels>
  <Rectangle name="bbox" toName="image" strokeWidth="2" opacity="0.1"/>
  <Polygon name="poly" toName="image" strokeWidth="2" opacity="0.1"/>
  <TextArea name="transcription" toName="image" perRegion="true" editable="true" maxSubmissions="1" rows="1"
            displayMode="region-list" placeholder="The text"/>
</View>
